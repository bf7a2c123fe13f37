import type { Fleet, FleetAutoscalerStatus } from '../../resources/index.js';
import type { Decision } from './decide.js';

export function unableStatus(message: string): FleetAutoscalerStatus {
  return { currentReplicas: 0, desiredReplicas: 0, ableToScale: false, scalingLimited: false, message };
}

/** The status after a decision, but for the time of the last scaling. Nothing, while there is no decision yet. */
export function statusAfter(decision: Decision, fleet: Fleet): FleetAutoscalerStatus | undefined {
  if (decision.kind === 'waiting') return undefined;
  if (decision.kind === 'failed') return unableStatus(decision.message);
  const applied = decision.kind === 'applied' ? decision : undefined;
  return {
    currentReplicas: fleet.status?.replicas ?? 0,
    desiredReplicas: applied?.size?.replicas ?? fleet.spec.replicas,
    ableToScale: true,
    scalingLimited: applied?.size?.limited ?? false,
    ...(applied?.size?.limitReached && { limitReached: applied.size.limitReached }),
    ...(applied && { lastAppliedPolicy: applied.policy }),
  };
}
