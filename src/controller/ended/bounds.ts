// How many records are made and kept. Each outcome has bounds of its own, so a scale-down cannot push out a crash.
import type { Clock } from '../../base/clock.js';
import { groupBy } from '../../base/collections.js';
import { type Rate, TokenBucket } from '../../base/token-bucket.js';
import { wasInService } from '../../reports/ended.js';
import { ENDED_KEPT_MS, type EndedServer, type Outcome } from '../../resources/index.js';

interface Bounds extends Rate {
  readonly perNode: number;
  readonly total: number;
}

const BOUNDS: Readonly<Record<Outcome, Bounds>> = {
  failed: { perNode: 50, total: 1000, burst: 100, perSecond: 2 },
  finished: { perNode: 50, total: 1000, burst: 100, perSecond: 2 },
  removed: { perNode: 10, total: 200, burst: 20, perSecond: 0.2 },
};

/** Records that crowd each other out first: a crash loop then spares other fleets, and its own fleet's matches. */
const sourceOf = ({ metadata, spec }: EndedServer): string =>
  [spec.outcome, metadata.namespace, spec.fleet, wasInService(spec)].join(' ');

/** Decides which servers get a record. One source gets half of its outcome's rate at most. */
export class RecordBudget {
  private readonly buckets = new Map<string, TokenBucket>();

  constructor(private readonly clock: Clock) {}

  take(record: EndedServer): boolean {
    const { burst, perSecond } = BOUNDS[record.spec.outcome];
    const shared = this.bucket(record.spec.outcome, { burst, perSecond });
    if (shared.available < 1) return false;
    const own = this.bucket(sourceOf(record), { burst: burst / 2, perSecond: perSecond / 2 });
    if (own.available < 1) return false;
    for (const bucket of [shared, own]) bucket.spend(1);
    for (const [key, bucket] of this.buckets) if (bucket.isFull) this.buckets.delete(key);
    return true;
  }

  private bucket(key: string, rate: Rate): TokenBucket {
    const bucket = this.buckets.get(key) ?? new TokenBucket(this.clock, rate);
    this.buckets.set(key, bucket);
    return bucket;
  }
}

export const expiryOf = ({ spec }: EndedServer): number => (Date.parse(spec.endedAt) || 0) + ENDED_KEPT_MS;

/** Takes the oldest of the source that has most, until the rest fit. */
function beyond(most: number, records: readonly EndedServer[]): EndedServer[] {
  if (records.length <= most) return [];
  const newestFirst = records.toSorted((a, b) => expiryOf(b) - expiryOf(a));
  const sources = [...groupBy(newestFirst, sourceOf).values()];
  const ranked = sources.flatMap((source) => source.map((record, rank) => ({ record, rank })));
  ranked.sort((a, b) => a.rank - b.rank || expiryOf(b.record) - expiryOf(a.record));
  return ranked.slice(most).map(({ record }) => record);
}

/** The records that are too old, or beyond a bound. */
export function surplusOf(records: readonly EndedServer[], now: number): EndedServer[] {
  const surplus = new Set(records.filter((record) => expiryOf(record) <= now));
  const stays = (record: EndedServer): boolean => !surplus.has(record);
  for (const [outcome, all] of groupBy(records.filter(stays), ({ spec }) => spec.outcome)) {
    const { perNode, total } = BOUNDS[outcome];
    for (const ofNode of groupBy(all, ({ spec }) => spec.nodeName).values()) {
      for (const record of beyond(perNode, ofNode)) surplus.add(record);
    }
    for (const record of beyond(total, all.filter(stays))) surplus.add(record);
  }
  return [...surplus];
}
