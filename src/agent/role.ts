import { SECOND } from '../base/clock.js';

export interface Situation {
  /** Whether the controller wants this agent to take the node's new pods. */
  readonly isWanted: boolean;
  readonly holdsDoor: boolean;
  /** For how long no running agent has held the door. Absent while one does. */
  readonly doorUnansweredMs: number | undefined;
  readonly hasGames: boolean;
}

/**
 * - `serve`: take new pods.
 * - `wait`: keep our games, and see whether the wanted agent comes up.
 * - `retire`: keep our games, and have their fleets replace the idle ones.
 * - `leave`: exit.
 */
export type Role = 'serve' | 'wait' | 'retire' | 'leave';

/** After this, an outgoing agent stands in for a successor that keeps failing. */
const STAND_IN_AFTER_MS = 30 * SECOND;

export function decideRole({ isWanted, holdsDoor, doorUnansweredMs, hasGames }: Situation): Role {
  if (isWanted || holdsDoor) return 'serve';
  if (doorUnansweredMs !== undefined) return doorUnansweredMs < STAND_IN_AFTER_MS ? 'wait' : 'serve';
  return hasGames ? 'retire' : 'leave';
}
