// What decides how many servers a fleet has, and so what to do when it has too few.
import { autoscalersFor, type Fleet, type FleetAutoscaler } from '../resources/index.js';
import { failsToStart, fleetReport, stuckReasonOf } from './fleets.js';
import { shortName } from './names.js';
import type { FleetReport } from './types.js';

export interface Supply {
  readonly name: string;
  readonly fleet: Fleet;
  readonly report: FleetReport;
  /** The one whose policy sizes the fleet now. */
  readonly autoscaler?: FleetAutoscaler;
  /** Its bound, if that keeps the fleet short of its buffer. */
  readonly limit?: string;
  readonly hasScaler: boolean;
}

const SCALER_MAKES_ROOM =
  'Wait for the minions that the scaler launches. If it launches none, its own problem says why. To have room ready, set --spare-servers.';

export function supplyOf(fleet: Fleet, autoscalers: readonly FleetAutoscaler[], hasScaler: boolean): Supply {
  const autoscaler = autoscalersFor(fleet.metadata, autoscalers).find(
    ({ status }) => status?.lastAppliedPolicy !== undefined,
  );
  const report = fleetReport(fleet);
  const limit = autoscaler && limitOf(autoscaler, report);
  return { name: shortName(fleet.metadata), fleet, report, autoscaler, limit, hasScaler };
}

/** An earlier release's controller does not say which bound it has met, but a full fleet at maxReplicas shows it. */
function limitOf({ spec, status }: FleetAutoscaler, { size, matches }: FleetReport): string | undefined {
  const isFullAtMax = status?.scalingLimited && spec.policy.buffer?.maxReplicas === size && matches >= size;
  return status?.limitReached ?? (isFullAtMax ? 'maxReplicas' : undefined);
}

export function howToGetServers({ name, fleet, report, autoscaler, limit, hasScaler }: Supply): string {
  if (report.state === 'stuck') {
    if (failsToStart(fleet)) return `Read \`kube-up logs ${name}\`, mend the game or its manifest, and apply it again.`;
    const reason = stuckReasonOf(fleet);
    const lacksRoom = ['NoFreePort', 'Unschedulable', 'NoUsableNode'].includes(reason ?? '');
    return lacksRoom && hasScaler ? SCALER_MAKES_ROOM : remedyFor(reason, name);
  }
  if (!autoscaler) return `Give it more servers with \`kube-up scale ${name} SIZE\`, or give it an autoscaler.`;
  const which = `the autoscaler ${shortName(autoscaler.metadata)}`;
  if (limit) return `Raise ${limit} in ${which}, and apply it again.`;
  if (autoscaler.status?.lastAppliedPolicy?.endsWith('Webhook'))
    return `Have the webhook of ${which} ask for more servers.`;
  return `Raise bufferSize in ${which}, so that it lasts until new servers are Ready, and apply it again.`;
}

/** By the reason that the controller gives. */
function remedyFor(reason: string | undefined, fleet: string): string {
  switch (reason) {
    case 'NoFreePort':
      return 'Add a minion with `kube-up grow`, widen --port-range, or scale the fleet down.';
    case 'Unschedulable':
    case 'NoUsableNode':
      return "Add a minion with `kube-up grow`, or check the fleet's requests, node selector and tolerations.";
    case 'ImagePullFailed':
      return "Check the image's name. A private one needs a pull secret, and on the local cloud `kube-up local load IMAGE.tar`.";
    case 'WaitingForMatches':
      return `Let a match end, or make room for new servers with \`kube-up scale ${fleet} SIZE\`.`;
    default:
      return 'Mend its manifest, and apply it again.';
  }
}
