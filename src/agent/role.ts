import { SECOND } from '../base/clock.js';

export interface AgentSituation {
  /** Whether the controller wants this agent to take the node's new pods. */
  readonly isWanted: boolean;
  /** Whether the link that the CNI plugin follows leads to this agent's socket. */
  readonly holdsLink: boolean;
  /** For how long no running agent has held the link. Absent while one does. */
  readonly linkUnansweredMs: number | undefined;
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

export function decideRole({ isWanted, holdsLink, linkUnansweredMs, hasGames }: AgentSituation): Role {
  if (isWanted || holdsLink) return 'serve';
  if (linkUnansweredMs !== undefined) return linkUnansweredMs < STAND_IN_AFTER_MS ? 'wait' : 'serve';
  return hasGames ? 'retire' : 'leave';
}
