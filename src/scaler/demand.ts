// What needs room, and where it is now. Nothing here does I/O.
import { keyOf } from '../kube/index.js';
import { belongsToNode, isTestGame, isTrialGame, triedNodeOf } from '../machines/index.js';
import { add, type Amounts } from '../resources/amounts.js';
import { conditionOf, hasFinished, type Pod } from '../resources/core/index.js';
import {
  ANNOTATIONS,
  devAddressOf,
  type Fleet,
  fleetNameOf,
  type GameServer,
  hasEnded,
  hasFailed,
  isMatch,
  isReplaceable,
  LABELS,
  ownerOf,
} from '../resources/index.js';
import type { Needs } from './needs.js';
import { FleetDemand, newWorkload, type Workload } from './workloads.js';

/** What one node holds. */
export interface Load {
  readonly used: Amounts;
  /** The part of that which every node has, such as the agent. */
  readonly overhead: Amounts;
  readonly counts: Map<Workload, number>;
  matches: number;
  /** The servers with no match that a set would start again elsewhere. */
  idle: number;
  /** Whether it holds something that nobody would start again elsewhere. */
  isPinned: boolean;
}

export interface Demand {
  readonly workloads: readonly Workload[];
  /** By node. */
  readonly loads: ReadonlyMap<string, Load>;
  /** By node. They are no part of any load. */
  readonly trials: ReadonlyMap<string, GameServer>;
}

export interface Objects {
  readonly fleets: Iterable<Fleet>;
  readonly servers: Iterable<GameServer>;
  readonly pods: Iterable<Pod>;
}

export const emptyLoad = (): Load => ({
  ...{ used: new Map(), overhead: new Map(), counts: new Map() },
  ...{ matches: 0, idle: 0, isPinned: false },
});

class Counter {
  readonly loads = new Map<string, Load>();
  private readonly byName = new Map<string, Workload>();

  get workloads(): Workload[] {
    return [...this.byName.values()];
  }

  loadOf(node: string): Load {
    const load = this.loads.get(node) ?? emptyLoad();
    this.loads.set(node, load);
    return load;
  }

  find(name: string): Workload | undefined {
    return this.byName.get(name);
  }

  add(name: string, spec: Pod['spec'], needs: Amounts): Workload {
    const workload = newWorkload(name, spec, needs);
    this.byName.set(name, workload);
    return workload;
  }

  count(workload: Workload, node: string | undefined): void {
    if (!node) return void workload.waiting++;
    const { counts } = this.loadOf(node);
    counts.set(workload, (counts.get(workload) ?? 0) + 1);
  }
}

const fleetNamed = (namespace = '', name = ''): string => `the fleet ${namespace}/${name}`;

export function readDemand({ fleets, servers, pods }: Objects, needs: Needs): Demand {
  const counter = new Counter();
  const byFleet = new Map<string, FleetDemand>();
  for (const fleet of fleets) {
    const { metadata, spec } = fleet;
    if (metadata.deletionTimestamp || spec.template.metadata?.annotations?.[ANNOTATIONS.devAddress]) continue;
    const name = fleetNamed(metadata.namespace, metadata.name);
    byFleet.set(name, new FleetDemand(fleet, name, needs));
  }
  const gamePods = new Map<string | undefined, Pod>();
  for (const pod of pods) {
    const owner = ownerOf(pod, 'GameServer');
    if (owner) gamePods.set(owner.uid, pod);
    else if (!hasFinished(pod) && !pod.metadata.deletionTimestamp) countPod(counter, pod, needs);
  }
  // A game's pod counts only through its server. So one that is on its way out leaves its room to its replacement.
  const trials = new Map<string, GameServer>();
  for (const server of servers) {
    if (isTrialGame(server)) trials.set(triedNodeOf(server), server);
    if (isTestGame(server)) continue;
    const fleet = byFleet.get(fleetNamed(server.metadata.namespace, fleetNameOf(server)));
    countServer(counter, fleet, server, gamePods.get(server.metadata.uid), needs);
  }
  return {
    trials,
    loads: counter.loads,
    workloads: [...[...byFleet.values()].flatMap((one) => one.settle()), ...counter.workloads],
  };
}

function countServer(
  counter: Counter,
  fleet: FleetDemand | undefined,
  server: GameServer,
  pod: Pod | undefined,
  needs: Needs,
): void {
  const { metadata, spec } = server;
  const isKeptToBeLookedAt = hasFailed(server) && !isReplaceable(server) && !metadata.deletionTimestamp;
  if (devAddressOf(server) || (hasEnded(server) && !isKeptToBeLookedAt)) return;
  const node = pod?.spec.nodeName;
  const load = node === undefined ? undefined : counter.loadOf(node);
  if (pod && load) add(load.used, needs.ofPod(pod));
  if (isKeptToBeLookedAt) return;

  const set = ownerOf(server, 'GameServerSet');
  if (load && isMatch(server)) load.matches++;
  else if (load && !set) load.isPinned = true;
  else if (load) load.idle++;
  if (load && !set) return;
  const ownWorkload = (): Workload => {
    const name = set ? `the set ${metadata.namespace}/${set.name}` : `the game server ${keyOf(metadata)}`;
    return counter.find(name) ?? counter.add(name, spec.template.spec, needs.ofServer(spec));
  };
  const workload = set && fleet ? fleet.workloadOf(set.name, spec) : ownWorkload();
  if (set) workload.replicas++;
  if (pod) needs.raise(workload.needs, pod);
  counter.count(workload, node);
}

function countPod(counter: Counter, pod: Pod, needs: Needs): void {
  const { metadata, spec } = pod;
  const load = spec.nodeName === undefined ? undefined : counter.loadOf(spec.nodeName);
  if (load) add(load.used, needs.ofPod(pod));
  if (belongsToNode(pod)) return void (load && add(load.overhead, needs.ofPod(pod)));
  // A standby that waits for its master is no reason for a minion.
  if (spec.nodeSelector?.[LABELS.nodeRole] === 'master') return;
  // One that the scheduler has not refused may be held back on purpose.
  if (!load && conditionOf(pod, 'PodScheduled')?.reason !== 'Unschedulable') return;

  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  const isKept = owner !== undefined && owner.kind !== 'Job';
  const safeToEvict = metadata.annotations?.[ANNOTATIONS.autoscalerSafeToEvict];
  if (load && (safeToEvict === 'false' || (!isKept && safeToEvict !== 'true'))) load.isPinned = true;
  const name = `the ${owner?.kind ?? 'pod'} ${metadata.namespace}/${owner?.name ?? metadata.name}`;
  const workload = counter.find(name) ?? counter.add(name, { ...spec, nodeName: undefined }, needs.ofPod(pod));
  if (isKept) workload.replicas++;
  counter.count(workload, spec.nodeName);
}
