import type { Amounts } from '../resources/amounts.js';
import type { Node } from '../resources/core/index.js';
import { canUse } from '../resources/placement.js';
import { isExclusive } from './needs.js';
import type { Workload } from './workloads.js';

/** The room on one node, whether it serves, boots or is only planned, and what the plan puts there. */
export class Bin {
  readonly planned = new Map<Workload, number>();
  private readonly taken: Amounts;

  constructor(
    /** As the scheduler will see it, once it takes pods. */
    readonly node: Node,
    readonly group: string | undefined,
    private readonly capacity: Amounts,
    used: Amounts,
  ) {
    this.taken = new Map(used);
  }

  /** To try something on. */
  copy(): Bin {
    return new Bin(this.node, this.group, this.capacity, this.taken);
  }

  roomFor(workload: Workload): number {
    if (workload.group !== undefined && workload.group !== this.group) return 0;
    let room = Infinity;
    for (const [resource, amount] of workload.needs) room = Math.min(room, Math.floor(this.left(resource) / amount));
    return room > 0 && canUse(workload.placement, this.node) ? room : 0;
  }

  /** The resources of which it has too little for even one. */
  lacks({ needs }: Workload): string[] {
    return [...needs].flatMap(([resource, amount]) => (this.left(resource) < amount ? [resource] : []));
  }

  /** A negative count undoes it. */
  add(workload: Workload, count: number): void {
    this.planned.set(workload, (this.planned.get(workload) ?? 0) + count);
    for (const [resource, amount] of workload.needs) {
      this.taken.set(resource, (this.taken.get(resource) ?? 0) + amount * count);
    }
  }

  private left(resource: string): number {
    return (this.capacity.get(resource) ?? Number(isExclusive(resource))) - (this.taken.get(resource) ?? 0);
  }
}

/** Fills the bins in their order, and returns how many found no room. */
export function fill(
  bins: Iterable<Bin>,
  workload: Workload,
  count: number,
  onAdd?: (bin: Bin, count: number) => void,
): number {
  let left = count;
  for (const bin of bins) {
    if (left <= 0) break;
    const fitting = Math.min(left, bin.roomFor(workload));
    if (fitting === 0) continue;
    bin.add(workload, fitting);
    onAdd?.(bin, fitting);
    left -= fitting;
  }
  return left;
}
