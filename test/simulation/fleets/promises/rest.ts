// What must hold once the faults have stopped and the cluster has come to rest.
import { SECOND } from '../../../../src/base/clock.js';
import type { KubeObject } from '../../../../src/base/kube-object.js';
import type { ControllerContext } from '../../../../src/controller/context.js';
import { keyOf } from '../../../../src/kube/index.js';
import { AGENT_ANNOTATIONS } from '../../../../src/resources/agent.js';
import { conditionOf, Node, Pod } from '../../../../src/resources/core/index.js';
import { Fleet, FleetAutoscaler, GameServer, GameServerSet } from '../../../../src/resources/index.js';
import { isSame } from '../model/json.js';
import { hostPortsOf, objectionTo, podsOn } from '../players/kubernetes.js';
import { MOST_REPLICAS } from '../players/operator.js';
import { FIRST_PORT, type World } from '../world.js';
import { isInMatch, isOver, ownerUidOf, type Referee } from './referee.js';

// docs/sdk.md: a Ready that comes sooner after an allocation that the agent has not seen does not end it.
const PLAINLY_LATER_MS = 5 * SECOND;

export const isWaiting = (server: GameServer) => !isOver(server) && !server.status.nodeName;

const childrenOf = <T extends KubeObject>(all: T[], { metadata }: KubeObject) =>
  all.filter((child) => ownerUidOf(child) === metadata.uid);

const isSilent = (node: Node | undefined) => node !== undefined && conditionOf(node, 'Ready')?.status !== 'True';

/** Whether some node could take this server, with whichever numbers. */
function hasRoom(world: World, { spec }: GameServer, portsPerNode: number) {
  const range = Array.from({ length: portsPerNode }, (_, n) => FIRST_PORT + n);
  const { portPolicy, protocol } = spec.ports![0]!;
  const protocols = protocol === 'UDP' ? ['UDP'] : ['TCP', 'UDP'];
  return world.api.all(Node).some((node) => {
    // A dead game's pod is kept while its lone server is, and docs/fleets.md has it keep its ports too.
    const held = podsOn(world, node).flatMap(hostPortsOf);
    const isFree = (port: number) =>
      !objectionTo(world, node, []) && protocols.every((name) => !held.includes(`${port}/${name}`));
    if (portPolicy === 'Static') return isFree(FIRST_PORT);
    return range.filter(isFree).length >= (protocol === 'UDP' ? spec.ports!.length : 1);
  });
}

function* serverProblems(referee: Referee, server: GameServer, portsPerNode: number): Generator<string, void, void> {
  const { api } = referee.world;
  const { metadata, status } = server;
  const facts = referee.factsOf(metadata.uid);
  const pod = api.find(Pod, metadata);
  const node = api.find(Node, { name: pod?.spec.nodeName ?? '' });
  const isInSet = ownerUidOf(server) !== undefined;
  if (isSilent(node)) {
    if (isInSet && !isOver(server) && !isInMatch(server)) yield 'is idle on a silent node';
  } else if (isOver(server)) {
    if (isInSet || metadata.deletionTimestamp || status.state === 'Shutdown') yield 'has ended and is not removed';
  } else if (isWaiting(server)) {
    if (!status.reason) yield 'waits and does not say why';
    // A lone server keeps the numbers that it was given.
    if ((isInSet || !pod) && hasRoom(referee.world, server, portsPerNode)) yield 'waits though a node has room';
  } else {
    if (!facts.isUp || facts.hasHung) yield 'has no working game';
    if (status.state !== 'Ready' && !isInMatch(server)) yield 'does not get Ready';
    if (status.address !== node?.status?.addresses?.[0]?.address) yield "is not at its node's address";
    if (status.reservedUntil) yield 'is reserved past its time';
    if (isInSet && node?.spec?.unschedulable && !isInMatch(server)) yield 'is idle on a cordoned node';
    const isStarved = node !== undefined && conditionOf(node, 'MemoryPressure') !== undefined;
    if (isInSet && isStarved && !isInMatch(server)) yield 'is idle on a node that is short of memory';
    if (facts.mayHaveLostWrites) return;
    if (status.counters?.rounds?.count !== facts.counted) yield `should have counted ${facts.counted}`;
    const last = facts.calls.at(-1);
    const isDone = last?.call === 'ready' && last.at > (facts.allocation?.storedAt ?? 0) + PLAINLY_LATER_MS;
    if (isDone && status.state !== 'Ready') yield 'is not Ready, though its game said so after its last match';
  }
}

function* fleetProblems({ api }: World, fleet: Fleet): Generator<string, void, void> {
  const { spec, status } = fleet;
  const sets = childrenOf(api.all(GameServerSet), fleet);
  const servers = sets.flatMap((set) => childrenOf(api.all(GameServer), set));
  const live = servers.filter((server) => !isOver(server));
  const inState = (state: string) => live.filter((server) => server.status.state === state).length;
  // Two leaders can each make one. The younger is then emptied like an old set.
  const current = sets.filter((set) => isSame(set.spec.template, spec.template));
  if (current.length === 0) yield 'has no set of its template';
  const [empty, ...others] = sets.filter((set) => childrenOf(servers, set).length === 0);
  if (others.length > 0 || (empty && !current.includes(empty))) yield 'keeps an empty old set';

  const counts = [live.length, inState('Ready'), inState('Allocated'), inState('Reserved')];
  const reported = [status?.replicas, status?.readyReplicas, status?.allocatedReplicas, status?.reservedReplicas];
  if (!isSame(counts, reported)) yield `reports ${reported.join()} and has ${counts.join()}`;
  const buffer = api.find(FleetAutoscaler, fleet.metadata)?.spec.policy.buffer?.bufferSize;
  const scaled = Math.min(MOST_REPLICAS, inState('Allocated') + Number(buffer));
  if (buffer && spec.replicas !== scaled) yield `is autoscaled to ${spec.replicas}, and not ${scaled}`;

  // With no room a rollout may stand still, so its sizes are judged once the cluster has grown.
  if (live.some(isWaiting)) return;
  const idle = live.filter((server) => !isInMatch(server));
  const wanted = Math.max(0, spec.replicas - (live.length - idle.length));
  if (idle.length !== wanted) yield `has ${idle.length} idle servers, and wants ${wanted}`;
  if (!current.some((set) => childrenOf(idle, set).length === idle.length)) yield 'has idle servers of an old template';
  if (idle.some(({ metadata }) => metadata.annotations?.[AGENT_ANNOTATIONS.retire])) yield 'keeps an old agent';
}

function* cacheProblems(
  { api }: World,
  { fleets, sets, servers, pods, nodes }: ControllerContext,
): Generator<string, void, void> {
  const versionsOf = (objects: Iterable<KubeObject>) =>
    Array.from(objects, ({ metadata }) => `${keyOf(metadata)}@${metadata.resourceVersion}`).sort();
  for (const cache of [fleets, sets, servers, pods, nodes]) {
    const [cached, stored] = [versionsOf(cache.values()), versionsOf(api.all<KubeObject>(cache.kind))];
    const odd = cached.find((one) => !stored.includes(one)) ?? stored.find((one) => !cached.includes(one));
    if (odd) yield `The leader's cache of ${cache.kind.plural} is wrong about ${odd}`;
  }
}

/** What is not as it should be. */
export function* problemsAtRest(
  referee: Referee,
  leaders: readonly { context: ControllerContext }[],
  portsPerNode: number,
): Generator<string, void, void> {
  const { world } = referee;
  const { api } = world;
  if (leaders.length !== 1) return yield `${leaders.length} controllers lead`;
  yield* cacheProblems(world, leaders[0]!.context);
  for (const server of api.all(GameServer)) {
    const { metadata, status } = server;
    for (const problem of serverProblems(referee, server, portsPerNode)) {
      yield `${metadata.name} (${[status.state, status.reason].filter(Boolean).join(', ')}) ${problem}`;
    }
  }
  for (const fleet of api.all(Fleet)) {
    for (const problem of fleetProblems(world, fleet)) yield `${fleet.metadata.name} ${problem}`;
  }
  for (const pod of api.all(Pod)) {
    const isOwned = api.find(GameServer, pod.metadata)?.metadata.uid === ownerUidOf(pod);
    if (isOwned && !pod.metadata.deletionTimestamp) continue;
    const node = api.find(Node, { name: pod.spec.nodeName ?? '' });
    // Kubernetes collects a deleted node's pods. A server that waits for that is a problem of its own, above.
    const isStranded = pod.spec.nodeName && !node;
    if (!isStranded && !isSilent(node)) yield `The pod ${pod.metadata.name} is left over`;
  }
}
