import { sum } from '../../base/collections.js';
import type { RollingUpdate } from '../../resources/index.js';
import { type Headcount, idleIn, matchesIn } from '../census.js';

export interface SetSize {
  /** What the set is asked for. */
  readonly replicas: number;
  readonly count: Headcount;
  /** Whether its servers keep dying, or cannot start. */
  readonly failing?: boolean;
}

export interface RolloutSituation {
  readonly wanted: number;
  /** Nothing, for Recreate. */
  readonly steps: RollingUpdate | undefined;
  /** The set of the fleet's template. */
  readonly current: SetSize;
  /** Oldest first. */
  readonly old: readonly SetSize[];
  /** How many servers the cluster could hold when the rollout began, if not all. */
  readonly room?: number;
}

/** What to ask of each set. */
export interface Sizes {
  readonly current: number;
  readonly old: readonly number[];
}

const isZero = (step: number | string): boolean => parseInt(`${step}`) === 0;
const amountOf = (step: number | string, whole: number, round: (share: number) => number): number =>
  typeof step === 'number' ? step : round((parseInt(step) * whole) / 100);

/** How many servers must stay Ready, of the `idle` that are not in a match. */
function leastReady({ maxSurge, maxUnavailable }: RollingUpdate, idle: number): number {
  if (isZero(maxUnavailable)) return idle;
  const least = idle - Math.max(1, amountOf(maxUnavailable, idle, Math.floor));
  // Where a new server can start beside it, the last Ready one is never given up.
  return Math.max(least, isZero(maxSurge) ? 0 : Math.min(1, idle));
}

/** Shares `places` for idle servers among the old sets: first for those that are Ready, then to replace the dead. */
function shareAmongOld(places: number, { current, old }: RolloutSituation): number[] {
  const shares = old.map((set) => ({ ...set, idle: 0 })).filter(({ replicas }) => replicas > 0);
  const bestFirst = shares.toSorted((a, b) => b.count.ready - a.count.ready);
  let left = places;
  const give = (mostFor: (set: SetSize) => number): void => {
    for (const share of bestFirst) {
      const more = Math.max(0, Math.min(left, mostFor(share) - share.idle));
      share.idle += more;
      left -= more;
    }
  };
  const askedIdle = (set: SetSize): number => set.replicas - matchesIn(set.count);
  give((set) => Math.min(set.count.ready, askedIdle(set)));
  // An old set grows only to stand in for a version that does not work.
  if (current.failing) give(() => Infinity);
  // Servers that cannot start would keep the room that their replacements wait for.
  else give((set) => (set.failing ? 0 : askedIdle(set)));
  return old.map(({ count }) => {
    const idle = shares.find((share) => share.count === count)?.idle ?? 0;
    return idle > 0 ? idle + matchesIn(count) : 0;
  });
}

/** Sizes are worked out afresh from the servers as they stand, so no pass depends on the one before. */
export function decideRollout(situation: RolloutSituation): Sizes {
  const { wanted, steps, current, old, room = Infinity } = situation;
  const oldMatches = sum(old, ({ count }) => matchesIn(count));
  const goal = Math.max(0, wanted - oldMatches);
  if (!steps) return { current: goal, old: old.map(() => 0) };

  const matches = oldMatches + matchesIn(current.count);
  const ready = sum([current, ...old], ({ count }) => count.ready);
  const idle = Math.max(0, Math.min(wanted, Math.max(room, matches + ready)) - matches);
  const sizes = shareAmongOld(Math.max(0, leastReady(steps, idle) - current.count.ready), situation);

  const oldServers = sum(old.entries(), ([n, { count }]) => Math.max(sizes[n] ?? 0, matchesIn(count) + idleIn(count)));
  const allowed = wanted + amountOf(steps.maxSurge, wanted, Math.ceil) - oldServers;
  return { current: Math.min(goal, Math.max(current.replicas, allowed)), old: sizes };
}

/**
 * The room to record as a rollout begins. Without it, a fleet larger than its cluster could never spare a server.
 * It is not measured again, or a version that cannot be placed would take the old one down a step at a time.
 */
export function roomAtStart(counts: readonly Headcount[]): number | undefined {
  const [only, ...others] = counts.filter((count) => idleIn(count) > 0);
  if (!only || others.length > 0 || only.cramped === 0) return undefined;
  return sum(counts, (count) => matchesIn(count) + idleIn(count) - count.cramped);
}
