import type { PortRange } from '../base/port-range.js';
import { hasFinished, type Node, type Pod } from '../resources/core/index.js';
import { isNodeOpen, ownerOf } from '../resources/index.js';

export function portsHeldBy(pod: Pod): { hostPort: number; protocol: 'TCP' | 'UDP' }[] {
  // A finished Job's pod may be kept for days. A game's is held to the end, while its port mapping may still stand.
  if (hasFinished(pod) && !ownerOf(pod, 'GameServer')) return [];
  return [...pod.spec.containers, ...(pod.spec.initContainers ?? [])]
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ hostPort, protocol = 'TCP' }) =>
      hostPort && (protocol === 'TCP' || protocol === 'UDP') ? [{ hostPort, protocol }] : [],
    );
}

/** How many numbers of the range a new server could get, under TCP and UDP alike, beside these pods of the node. */
export function freePorts(node: Node, pods: Iterable<Pod>, range: PortRange, reserved: readonly PortRange[]): number {
  if (!isNodeOpen(node)) return 0;
  const used = new Set([...pods].flatMap(portsHeldBy).map(({ hostPort }) => hostPort));
  let free = 0;
  for (let port = range.min; port <= range.max; port++) {
    if (!used.has(port) && !reserved.some(({ min, max }) => min <= port && port <= max)) free++;
  }
  return free;
}
