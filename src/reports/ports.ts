import type { PortRange } from '../base/port-range.js';
import { hasFinished, type Node, type Pod } from '../resources/core/index.js';
import { isNodeOpen, ownerOf } from '../resources/index.js';

/** How many numbers of the range a new server could get, under TCP and UDP alike, beside these pods of the node. */
export function freePorts(node: Node, pods: Iterable<Pod>, range: PortRange, reserved: readonly PortRange[]): number {
  if (!isNodeOpen(node)) return 0;
  const used = new Set<number | undefined>();
  for (const pod of pods) {
    // A finished Job's pod may be kept for days. A game's holds its ports until it is gone.
    if (hasFinished(pod) && !ownerOf(pod, 'GameServer')) continue;
    for (const { ports = [] } of [...pod.spec.containers, ...(pod.spec.initContainers ?? [])]) {
      for (const { hostPort, protocol } of ports) if (protocol !== 'SCTP') used.add(hostPort);
    }
  }
  let free = 0;
  for (let port = range.min; port <= range.max; port++) {
    if (!used.has(port) && !reserved.some(({ min, max }) => min <= port && port <= max)) free++;
  }
  return free;
}
