import type { Day } from './day.js';
import type { Match } from './match.js';

/** One match on each minion, kept going for the whole act. The first is on the oldest. */
export type Stakes = readonly [Match, ...Match[]];

/** Disturbs the cluster, and returns what it saw that proves so. It lets go of any stake that it means to end. */
export type Act = (day: Day, stakes: Stakes) => Promise<string>;

export function check(holds: unknown, complaint: string): asserts holds {
  if (!holds) throw new Error(complaint);
}

/** For an act that takes a minion away. */
export function withOneToSpare([first, ...others]: Stakes): Match {
  check(others.length > 0, 'This act needs two minions. Put `grow` or `upgrade` before it.');
  return first;
}
