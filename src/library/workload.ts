import { groupBy } from '../base/collections.js';
import { parsePortRange } from '../base/port-range.js';
import type { ClusterSettings } from '../config/index.js';
import { ifPresent, type KubeApi } from '../kube/index.js';
import type { ClusterReport } from '../provision/reports.js';
import { Deployment, Pod } from '../resources/core/index.js';
import {
  CONTROLLER_NAME,
  Fleet,
  FleetAutoscaler,
  GameServer,
  hasEnded,
  isMatch,
  SYSTEM_NAMESPACE,
} from '../resources/index.js';
import { fleetReport } from './fleets.js';
import { gameProblems } from './game-problems.js';
import { byName } from './names.js';
import type { NodeStatus, StatusReport } from './reports.js';

export interface Workload {
  readonly ports: Pick<ClusterSettings, 'portRange' | 'reservedPorts'>;
  /** Absent while it is not installed, which the cloud's half of the report says. */
  readonly controller: Deployment | undefined;
  readonly fleets: readonly Fleet[];
  readonly autoscalers: readonly FleetAutoscaler[];
  readonly servers: readonly GameServer[];
  /** Those that have not finished, and so hold their host ports. */
  readonly pods: readonly Pod[];
}

export async function readWorkload(api: KubeApi, ports: Workload['ports'], signal?: AbortSignal): Promise<Workload> {
  const [controller, fleets, autoscalers, servers, pods] = await Promise.all([
    ifPresent(api.get(Deployment, { namespace: SYSTEM_NAMESPACE, name: CONTROLLER_NAME }, { signal })),
    api.list(Fleet, { signal }),
    api.list(FleetAutoscaler, { signal }),
    api.list(GameServer, { signal }),
    api.list(Pod, { signal, fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed', trim: onlyPorts }),
  ]);
  return {
    ports,
    controller,
    fleets: fleets.items,
    autoscalers: autoscalers.items,
    servers: servers.items,
    pods: pods.items,
  };
}

function onlyPorts({ metadata: { name }, spec: { nodeName, containers, initContainers = [] } }: Pod): Pod {
  const ports = [...containers, ...initContainers].flatMap((container) => container.ports ?? []);
  return { metadata: { name }, spec: { nodeName, containers: [{ name, ports }] } };
}

/** The cloud's view with the games laid over it. */
export function withWorkload(report: ClusterReport, workload?: Workload): StatusReport {
  const servers = groupBy(workload?.servers ?? [], ({ status }) => status.nodeName);
  const pods = groupBy(workload?.pods ?? [], ({ spec }) => spec.nodeName);
  const offered = workload && offeredPorts(workload.ports);
  const nodes = report.nodes.map((node): NodeStatus => {
    if (!offered || node.role === 'master') return { ...node, servers: null, matches: null, freePorts: null };
    const live = (servers.get(node.id) ?? []).filter((server) => !hasEnded(server));
    const taken = new Set(hostPortsOf(pods.get(node.id) ?? []).filter((port) => offered.has(port)));
    return {
      ...node,
      servers: live.length,
      matches: live.filter(isMatch).length,
      freePorts: offered.size - taken.size,
    };
  });
  return {
    ...report,
    nodes,
    fleets: (workload?.fleets ?? []).map(fleetReport).sort(byName),
    matches: workload?.servers.filter(isMatch).length ?? null,
    problems: [...report.problems, ...(workload ? gameProblems(workload) : [])],
  };
}

function offeredPorts({ portRange, reservedPorts }: Workload['ports']): Set<number> {
  const numbersOf = (range: string): number[] => {
    const { min, max } = parsePortRange(range);
    return Array.from({ length: max - min + 1 }, (_, n) => min + n);
  };
  const reserved = new Set(reservedPorts.flatMap(numbersOf));
  return new Set(numbersOf(portRange).filter((port) => !reserved.has(port)));
}

const hostPortsOf = (pods: readonly Pod[]): number[] =>
  pods.flatMap(({ spec }) => spec.containers.flatMap(({ ports = [] }) => ports.map(({ hostPort = 0 }) => hostPort)));
