import { add, type Amounts, amountsOf, requestsOfPod, THOUSAND } from '../resources/amounts.js';
import { type Container, hasFinished, type Node, type Pod } from '../resources/core/index.js';

interface Share {
  /** What the node offers to pods. */
  readonly allocatable: number;
  /** What their requests leave of that. */
  readonly free: number;
}

export interface NodeRoom {
  readonly cpuMillis: Share;
  readonly memoryBytes: Share;
}

/** As the scheduler counts: by the requests of the node's pods that have not finished, whatever they really use. */
export function roomOn(node: Node, pods: Iterable<Pod>): NodeRoom {
  const offered = amountsOf(node.status?.allocatable);
  const requested: Amounts = new Map();
  for (const pod of pods) if (!hasFinished(pod)) add(requested, requestsOfPod(pod.spec));
  const shareOf = (resource: string, unit: number): Share => {
    const allocatable = offered.get(resource) ?? 0;
    const free = Math.max(0, allocatable - (requested.get(resource) ?? 0));
    return { allocatable: Math.floor(allocatable / unit), free: Math.floor(free / unit) };
  };
  return { cpuMillis: shareOf('cpu', 1), memoryBytes: shareOf('memory', THOUSAND) };
}

/** What `roomOn` and `freePorts` read of a container. */
export const roomTakenBy = ({ name, ports, resources, restartPolicy }: Container): Container => ({
  name,
  ports,
  resources,
  restartPolicy,
});

/** What they read of a pod, and what a watch needs. */
export function onlyRoomTaken({ metadata, spec, status }: Pod): Pod {
  const { name, namespace, uid, resourceVersion, ownerReferences } = metadata;
  const { nodeName, overhead, resources } = spec;
  const [containers, initContainers] = [spec.containers.map(roomTakenBy), spec.initContainers?.map(roomTakenBy)];
  return {
    metadata: { name, namespace, uid, resourceVersion, ownerReferences },
    spec: { nodeName, overhead, resources, containers, initContainers },
    status: { phase: status?.phase },
  };
}
