import { conditionOf } from '../resources/core/index.js';
import { type Fleet, FLEET_CONDITIONS } from '../resources/index.js';
import type { FleetReport } from './types.js';

export function fleetReport(fleet: Fleet): FleetReport {
  const { metadata, spec, status } = fleet;
  const ready = conditionOf(fleet, FLEET_CONDITIONS.ready);
  const progressing = conditionOf(fleet, FLEET_CONDITIONS.progressing);
  const updated = status?.updatedReplicas ?? 0;
  // Until the controller has seen this generation, the conditions speak of the one before.
  const isSeen = status?.observedGeneration === metadata.generation;
  const stateOf = (): Pick<FleetReport, 'state' | 'message'> => {
    const moving = updated < (status?.replicas ?? 0) ? 'updating' : 'scaling';
    if (!isSeen) return { state: moving, message: 'The controller has yet to see its latest change.' };
    if (ready?.status === 'True') return { state: 'ready', message: null };
    if (progressing?.status === 'False') return { state: 'stuck', message: progressing.message ?? null };
    return { state: moving, message: ready?.message ?? null };
  };
  return {
    name: metadata.name,
    namespace: metadata.namespace ?? '',
    size: spec.replicas,
    ready: status?.readyReplicas ?? 0,
    matches: (status?.allocatedReplicas ?? 0) + (status?.reservedReplicas ?? 0),
    updated,
    ...stateOf(),
  };
}

/** Why the fleet is stuck, if it is. */
export const stuckReasonOf = (fleet: Fleet): string | undefined =>
  fleetReport(fleet).state === 'stuck' ? conditionOf(fleet, FLEET_CONDITIONS.progressing)?.reason : undefined;

/** Whether the fleet is stuck because its new servers run and die. */
export const failsToStart = (fleet: Fleet): boolean =>
  ['GameExited', 'GameShutDown', 'MissedPings', 'PodFailed', 'Unhealthy'].includes(stuckReasonOf(fleet) ?? '');
