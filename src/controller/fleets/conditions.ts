import { sum } from '../../base/collections.js';
import { counted } from '../../base/text.js';
import { timestampOf } from '../../base/timestamp.js';
import type { Condition } from '../../resources/core/index.js';
import { type Fleet, FLEET_CONDITIONS } from '../../resources/index.js';
import { type Headcount, idleIn, matchesIn } from '../census.js';
import type { Cause } from '../servers/pod-state.js';

export interface FleetSituation {
  readonly wanted: number;
  /** Absent until the fleet's template has a set. */
  readonly current?: Headcount;
  readonly old: readonly Headcount[];
  /** What holds up the current set's servers. */
  readonly trouble?: Cause;
}

export interface Readiness extends Cause {
  readonly ready: boolean;
  readonly progressing: boolean;
}

export function readinessOf({ wanted, current, old, trouble }: FleetSituation): Readiness {
  const oldMatches = sum(old, matchesIn);
  const oldIdle = sum(old, idleIn);
  const goal = Math.max(0, wanted - oldMatches);
  const matches = current ? matchesIn(current) : 0;
  const up = matches + (current?.ready ?? 0);
  const isSettled = current && oldIdle === 0 && up >= goal && idleIn(current) === Math.max(0, goal - matches);
  const oldOnes = counted(oldMatches, 'match', 'matches');

  if (!isSettled) {
    const which = oldIdle + oldMatches > 0 ? 'updated servers' : 'servers';
    const tally = `${Math.min(up, goal)} of ${goal} ${which} are up.`;
    if (trouble) return { ready: false, progressing: false, ...trouble, message: `${tally} ${trouble.message}` };
    return { ready: false, progressing: true, reason: oldIdle > 0 ? 'RollingOut' : 'Scaling', message: tally };
  }
  if (wanted > 0 && up === 0) {
    const message = `Every place is taken by ${oldOnes} of an older template. Each that ends makes room for a new server.`;
    return { ready: false, progressing: false, reason: 'WaitingForMatches', message };
  }
  const remark = oldMatches > 0 ? `, with ${oldOnes} still on an older template` : '';
  return { ready: true, progressing: true, reason: 'Complete', message: `All servers are up${remark}.` };
}

export function conditionsOf({ metadata, status }: Fleet, readiness: Readiness, now: number): Condition[] {
  return (['ready', 'progressing'] as const).map((name) => {
    const type = FLEET_CONDITIONS[name];
    const holds = readiness[name] ? 'True' : 'False';
    const unchanged = status?.conditions?.find((before) => before.type === type && before.status === holds);
    return {
      type,
      status: holds,
      reason: readiness.reason,
      message: readiness.message,
      observedGeneration: metadata.generation,
      lastTransitionTime: unchanged?.lastTransitionTime ?? timestampOf(now),
    };
  });
}
