// What asks for room, and how much of it a fleet asks for. Nothing here does I/O.
import { isDeepStrictEqual } from 'node:util';
import { sum } from '../base/collections.js';
import { fleetReport } from '../reports/fleets.js';
import type { Amounts } from '../resources/amounts.js';
import type { PodSpec } from '../resources/core/index.js';
import type { Fleet, WrittenGameServerSpec } from '../resources/index.js';
import { type Placement, placementOf } from '../resources/placement.js';
import type { Needs } from './needs.js';

/** Servers or pods that are all alike. */
export interface Workload {
  /** Such as `the fleet default/arena`. */
  readonly name: string;
  readonly isFleet: boolean;
  readonly needs: Amounts;
  readonly placement: Placement;
  /** How many its owner keeps, wherever they are now. */
  replicas: number;
  /** How many have no node. */
  waiting: number;
  /** Only spare room is tied to a group. */
  readonly group?: string;
}

export const newWorkload = (name: string, spec: PodSpec, needs: Amounts, isFleet = false): Workload => ({
  ...{ name, isFleet, needs, placement: placementOf(spec) },
  ...{ replicas: 0, waiting: 0 },
});

/** The servers of an older template may need other room than the fleet's next ones, and a rollout can stall. */
export class FleetDemand {
  private readonly current: Workload;
  private readonly bySet = new Map<string, Workload>();

  constructor(
    private readonly fleet: Fleet,
    private readonly name: string,
    private readonly needs: Needs,
  ) {
    this.current = this.workloadFor(fleet.spec.template.spec);
  }

  /** The caller counts each of the set's servers into its `replicas`. */
  workloadOf(set: string, spec: WrittenGameServerSpec): Workload {
    let workload = this.bySet.get(set);
    if (!workload) {
      const own = this.workloadFor(spec);
      // Not compared with `current`, whose needs its real pods may have raised.
      workload = isDeepStrictEqual(own, this.workloadFor(this.fleet.spec.template.spec)) ? this.current : own;
      this.bySet.set(set, workload);
    }
    return workload;
  }

  /** Shares out the fleet's size. One that is stuck, as when its game crashes, gets no room for servers that it lacks. */
  settle(): Workload[] {
    const { current, fleet } = this;
    const older = [...this.bySet.values()].filter((one) => one !== current);
    const most = fleetReport(fleet).state === 'stuck' ? sum([current, ...older], (one) => one.replicas) : Infinity;
    let left = Math.min(fleet.spec.replicas, most);
    for (const one of older) left -= one.replicas = Math.min(one.replicas, left);
    current.replicas = left;
    return [current, ...older];
  }

  private workloadFor(spec: WrittenGameServerSpec): Workload {
    return newWorkload(this.name, spec.template.spec, this.needs.ofServer(spec), true);
  }
}
