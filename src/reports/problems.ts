import type { Deployment } from '../resources/core/index.js';
import {
  CONTROLLER_NAME,
  type EndedServer,
  type Fleet,
  type FleetAutoscaler,
  type GameServer,
  hasFailed,
  isReplaceable,
} from '../resources/index.js';
import { failedStartOf, outputOf } from './ended.js';
import { shortName } from './names.js';
import type { Refused } from './refusals.js';
import { limitProblems, nothingReadyProblems, refusalProblems } from './shortages.js';
import { howToGetServers, type Supply, supplyOf } from './supply.js';
import type { Problem } from './types.js';

export interface GameObjects {
  readonly now: number;
  /** Absent while it is not installed, which the cloud's report says. */
  readonly controller?: Deployment;
  readonly refusals?: readonly Refused[];
  readonly fleets: readonly Fleet[];
  readonly autoscalers: readonly FleetAutoscaler[];
  readonly servers: readonly GameServer[];
  /** Only those of fleets that fail to start are needed. */
  readonly ended?: readonly EndedServer[];
}

const CONTROLLER_DOWN: Problem = {
  code: 'controller-down',
  subject: CONTROLLER_NAME,
  message: 'The controller is not serving. Matches go on, but no server is started or allocated.',
  remedy: 'Read `kube-up logs controller`, with --previous if it keeps restarting.',
};

export const isControllerDown = (controller: Deployment | undefined): boolean =>
  controller !== undefined && !controller.status?.availableReplicas;

/** The controller, then refusals, fleets, autoscalers and servers, each by name. */
export function gameProblems(objects: GameObjects, hasScaler = false): Problem[] {
  const { now, controller, refusals = [], fleets, autoscalers, servers } = objects;
  const bySubject = (a: Problem, b: Problem): number => a.subject.localeCompare(b.subject, 'en');
  const isDown = isControllerDown(controller);
  const supplies = fleets.map((fleet) => supplyOf(fleet, autoscalers, hasScaler));
  const kinds = [
    // Only a controller that runs lets old refusals lapse.
    isDown ? [CONTROLLER_DOWN] : refusals.flatMap((refused) => refusalProblems(refused, supplies)),
    supplies.flatMap((supply) => [
      ...fleetProblems(supply, objects.ended),
      ...nothingReadyProblems(supply, servers, now),
    ]),
    [...autoscalers.flatMap(autoscalerProblems), ...supplies.flatMap(limitProblems)],
    servers.flatMap(serverProblems),
  ];
  return kinds.flatMap((problems) => problems.sort(bySubject));
}

function fleetProblems(supply: Supply, ended: readonly EndedServer[] = []): Problem[] {
  const { name: subject, report } = supply;
  if (report.state !== 'stuck') return [];
  const message = `The fleet ${subject} is stuck: ${report.message}`;
  const failed = failedStartOf(supply.fleet, ended);
  const output = failed && { output: outputOf(failed) };
  return [{ code: 'fleet-stuck', subject, message, remedy: howToGetServers(supply), ...output }];
}

function autoscalerProblems(autoscaler: FleetAutoscaler): Problem[] {
  const { ableToScale, message = 'it gave no reason.' } = autoscaler.status ?? {};
  if (ableToScale !== false) return [];
  const subject = shortName(autoscaler.metadata);
  const remedy = 'Mend its policy or its fleetName, and apply it again. Meanwhile the fleet keeps its size.';
  return [{ code: 'autoscaler-stuck', subject, message: `The autoscaler ${subject} cannot scale: ${message}`, remedy }];
}

/** A fleet replaces its own servers and speaks for them. One with no fleet stays as it is until somebody acts. */
function serverProblems(server: GameServer): Problem[] {
  const { state, reason, message } = server.status;
  if (isReplaceable(server) || server.metadata.deletionTimestamp) return [];
  const subject = shortName(server.metadata);
  const why = message ?? reason ?? 'it gave no reason.';
  if (hasFailed(server)) {
    const remedy = `Read \`kube-up logs ${subject}\`, then remove it with \`kube-up delete ${subject}\`.`;
    return [{ code: 'server-failed', subject, message: `The game server ${subject} is ${state}: ${why}`, remedy }];
  }
  if (state !== 'Ready' || (reason !== 'PortNotAllowed' && reason !== 'NodeNotSelected')) return [];
  return [
    {
      code: 'server-not-allocatable',
      subject,
      message: `The game server ${subject} is Ready, but will not be allocated: ${why}`,
      remedy: `No fleet replaces it. Remove it with \`kube-up delete ${subject}\`, and apply its manifest again.`,
    },
  ];
}
