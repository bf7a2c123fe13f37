// Counts the requests that got no server. Its keys are fleets and namespaces that exist, never a caller's words.
import { type Clock, SECOND } from '../../base/clock.js';
import { sum } from '../../base/collections.js';
import { timestampOf } from '../../base/timestamp.js';
import { RECENT_MS, type Refusals, type Refused } from '../../reports/refusals.js';
import { digestOf } from './request-ids.js';

export type Subject = Pick<Refused, 'namespace' | 'fleet'>;
export type Why = Pick<Refused, 'cause' | 'asked'>;

interface Entry extends Subject, Why {
  total: number;
  lastSecond: number;
  readonly bySecond: Map<number, number>;
}

const MOST_ENTRIES = 200;
const MOST_IDS = 10_000;

const keyOf = ({ namespace, fleet }: Subject): string => `${namespace ?? ''}/${fleet ?? ''}`;
const secondOf = (time: number): number => Math.floor(time / SECOND);

/** Keeps a map in the order of its last changes, and drops the oldest when it is full. */
function setLatest<V>(map: Map<string, V>, key: string, value: V, most: number): void {
  map.delete(key);
  map.set(key, value);
  const [oldest = ''] = map.size > most ? map.keys() : [];
  map.delete(oldest);
}

function addTo({ bySecond }: Entry, second: number, amount: number): void {
  bySecond.set(second, (bySecond.get(second) ?? 0) + amount);
}

export class RefusalLog {
  private total = 0;
  private readonly entries = new Map<string, Entry>();
  /** Where each recent request that has an id is counted. */
  private readonly unserved = new Map<string, { entry: Entry; second: number }>();

  constructor(private readonly clock: Clock) {}

  /** Returns false for the repeat of a refused request. `explain` may scan, so a subject's is called once a second. */
  refused(subject: Subject, explain: () => Why, requestId?: string): boolean {
    const second = secondOf(this.clock.now());
    const known = this.entries.get(keyOf(subject));
    const why = known?.lastSecond === second ? known : explain();
    const entry = Object.assign(known ?? { ...subject, total: 0, bySecond: new Map<number, number>() }, {
      cause: why.cause,
      asked: why.asked,
      lastSecond: second,
    });
    setLatest(this.entries, keyOf(subject), entry, MOST_ENTRIES);
    const isRepeat = this.withdraw(requestId);
    if (requestId !== undefined) setLatest(this.unserved, digestOf(requestId), { entry, second }, MOST_IDS);
    addTo(entry, second, 1);
    if (isRepeat) return false;
    entry.total++;
    this.total++;
    return true;
  }

  /** Takes a request's earlier refusal out of the recent ones. Returns whether it had one. */
  withdraw(requestId: string | undefined): boolean {
    if (requestId === undefined || this.unserved.size === 0) return false;
    const digest = digestOf(requestId);
    const earlier = this.unserved.get(digest);
    if (earlier) addTo(earlier.entry, earlier.second, -1);
    return this.unserved.delete(digest);
  }

  clear(): void {
    this.total = 0;
    this.entries.clear();
    this.unserved.clear();
  }

  /** Adds what an earlier leader published. Its recent refusals lapse together, with the last of them. */
  adopt({ total, entries }: Refusals): void {
    this.total += total;
    for (const { recent, lastAt, ...stored } of entries) {
      const lastSecond = secondOf(Math.min(Date.parse(lastAt), this.clock.now()));
      const entry = this.entries.get(keyOf(stored)) ?? { ...stored, total: 0, lastSecond, bySecond: new Map() };
      entry.total += stored.total;
      addTo(entry, lastSecond, recent);
      setLatest(this.entries, keyOf(stored), entry, MOST_ENTRIES);
    }
  }

  /** Forgets the entries of what is gone. */
  keepOnly(exists: (subject: Subject) => boolean): void {
    for (const [key, entry] of this.entries) if (!exists(entry)) this.entries.delete(key);
  }

  read(): Refusals {
    const lapsed = secondOf(this.clock.now() - RECENT_MS);
    for (const [digest, { second }] of this.unserved) if (second <= lapsed) this.unserved.delete(digest);
    const entries = Array.from(this.entries.values(), (entry): Refused => {
      const { namespace, fleet, total, lastSecond, cause, asked, bySecond } = entry;
      for (const second of bySecond.keys()) if (second <= lapsed) bySecond.delete(second);
      const recent = sum(bySecond.values(), (count) => count);
      return { namespace, fleet, total, recent, lastAt: timestampOf(lastSecond * SECOND), cause, asked };
    });
    return { total: this.total, entries };
  }
}
