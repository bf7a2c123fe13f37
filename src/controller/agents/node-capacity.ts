// A kubelet makes room for a critical pod, new or resized, by ending others, matches included. So an agent asks only
// for what is plainly free.
import { sum } from '../../base/collections.js';
import type { Node, Pod } from '../../resources/core/index.js';
import { parseQuantity } from '../../resources/quantity.js';
import { REQUESTS } from './agent-pod.js';

// The scheduler may place pods between our look and our write.
const PODS_OF_MARGIN = 2;

/** Never less than the kubelet's own figure. */
function requestOf({ spec }: Pod, resource: string): number {
  const containers = [...spec.containers, ...(spec.initContainers ?? [])];
  const amounts = [spec.overhead, spec.resources?.requests, ...containers.map(({ resources }) => resources?.requests)];
  return sum(amounts, (amount) => parseQuantity(amount?.[resource] ?? 0));
}

export const hasPlaceForAgent = ({ status }: Node, pods: readonly Pod[]): boolean =>
  pods.length < Number(status?.allocatable?.pods ?? Infinity);

export function hasRoomToResize({ status }: Node, pods: readonly Pod[]): boolean {
  return Object.entries(REQUESTS).every(([resource, wanted]) => {
    const requests = pods.map((pod) => requestOf(pod, resource));
    const needed = sum(requests, Number) + PODS_OF_MARGIN * Math.max(0, ...requests) + parseQuantity(wanted);
    return needed <= parseQuantity(status?.allocatable?.[resource] ?? 0);
  });
}
