import { isDeepStrictEqual } from 'node:util';
import { MINUTE, SECOND } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { conditionOf, isNodeReady, type Node, type Pod, pressuresOn } from '../../resources/core/index.js';
import {
  ANNOTATIONS,
  devAddressOf,
  FINALIZER,
  type GameServer,
  hasEnded,
  isChosenPort,
  isIdle,
  isReady,
  isReplaceable,
  isStarting,
  lacksAgent,
  nodeHasAddress,
  selectsItsNode,
} from '../../resources/index.js';
import { awaitsPorts } from '../ports/allocator.js';
import type { ServerChange } from '../writes.js';
import { statusPortsOf } from './game-pod.js';
import { blockerOf, type Cause, type Ending, endingOf, ownPod, unschedulable } from './pod-state.js';

/** How long a match is kept on a node that says nothing. */
const SILENT_NODE_PATIENCE_MS = 30 * MINUTE;
// After an outage of our own, nodes get this long to report before their silence counts.
const TIME_TO_REPORT_MS = 2 * MINUTE;
const REFUSED_LINGER_MS = 30 * SECOND;
// The scheduler may still count a pod that we have seen go, and tries again by itself.
const SCHEDULER_PATIENCE_MS = 10 * SECOND;
// A game that ignores SIGTERM would hold its memory for all its grace period, while the kubelet picks a match to evict.
const GRACE_UNDER_PRESSURE_SECONDS = 2;
const ADDRESS_ORDER = ['ExternalDNS', 'ExternalIP', 'InternalDNS', 'InternalIP'];

export interface ServerSituation {
  readonly server: GameServer;
  /** The labels that name its set and its fleet. */
  readonly ownerLabels?: Record<string, string>;
  /** The pod of the server's name, whoever owns it. */
  readonly pod?: Pod;
  /** That pod's node. */
  readonly node?: Node;
  readonly now: number;
  readonly leadingSince: number;
  /** Why the settings no longer allow one of its ports. */
  readonly portFault?: Cause;
  /** Whether some usable node has the server's ports free. */
  readonly portsFit: () => boolean;
  /** When the server's set may next give up a server on the chance that another number fits. */
  readonly nextPortRetryAt: number;
}

/** The object on which a step rests. It is read afresh before the step is taken. */
export type Evidence = 'pod' | 'node';

export type Step =
  | { readonly do: 'nothing'; readonly againInMs?: number }
  | { readonly do: 'claim ports' | 'create pod' | 'hold' | 'forget' }
  | { readonly do: 'update'; readonly status: NonNullable<ServerChange['status']> }
  | { readonly do: 'label'; readonly labels: Record<string, string> }
  | { readonly do: 'end'; readonly ending: Ending; readonly evidence: Evidence }
  | { readonly do: 'end'; readonly ending: Ending }
  | { readonly do: 'delete pod'; readonly pod: Pod; readonly graceSeconds?: number }
  | { readonly do: 'drop pod'; readonly pod: Pod; readonly evidence: 'node' };

const NOTHING: Step = { do: 'nothing' };

const unhealthy = (evidence: Evidence, reason: string, message: string): Step => ({
  do: 'end',
  evidence,
  ending: { state: 'Unhealthy', reason, message },
});

/** No one plays on it, and its set will make another. */
const isExpendable = (server: GameServer): boolean => isIdle(server) && isReplaceable(server);

/** A second leader has made its pod anew on another node. The agent there does not watch this server, so no game starts. */
function isStranded(server: GameServer, { spec, status }: Pod): boolean {
  const { nodeName } = server.status;
  if (!nodeName || !spec.nodeName || nodeName === spec.nodeName) return false;
  return isIdle(server) || !status?.podIPs?.length;
}

/** The next thing to do about one server. */
export function decideServer(situation: ServerSituation): Step {
  const { server, ownerLabels = {}, portFault } = situation;
  const pod = ownPod(server, situation.pod);
  if (hasEnded(server)) return decideRemoval(situation, pod);
  const isMislabelled = Object.entries(ownerLabels).some(([key, value]) => server.metadata.labels?.[key] !== value);
  if (isMislabelled) return { do: 'label', labels: ownerLabels };
  const devAddress = devAddressOf(server);
  if (devAddress && !pod) return decideDevelopment(server, devAddress);
  if (portFault && isExpendable(server) && !awaitsPorts(server)) {
    return { do: 'end', ending: { state: 'Shutdown', ...portFault } };
  }
  if (!pod) return decideWithoutPod(situation);

  const ending = endingOf(pod, server.spec.container);
  if (ending) return { do: 'end', ending, evidence: 'pod' };
  // A match may be using its pod's grace period to finish.
  if (pod.metadata.deletionTimestamp && isIdle(server)) return unhealthy('pod', 'PodDeleted', 'The pod was deleted.');
  if (isStranded(server, pod)) return unhealthy('pod', 'PodGone', `The pod on ${server.status.nodeName} is gone.`);
  return pod.spec.nodeName ? decidePlaced(situation, pod, pod.spec.nodeName) : decideUnplaced(situation, pod);
}

/** A set's servers are removed once they end. Another stays, to be looked at, unless it shut down or was deleted. */
function decideRemoval({ server, node, now }: ServerSituation, pod: Pod | undefined): Step {
  const { metadata, status } = server;
  if (!metadata.deletionTimestamp && status.state !== 'Shutdown') {
    // A pod with no node has nothing to show, and would keep its ports from others for good.
    if (!isReplaceable(server)) return pod && !pod.spec.nodeName ? removalOf(pod) : NOTHING;
    const againInMs = Date.parse(metadata.annotations?.[ANNOTATIONS.erroredAt] ?? '') + REFUSED_LINGER_MS - now;
    if (status.state === 'Error' && againInMs > 0) return { do: 'nothing', againInMs };
  }
  if (!pod) return { do: 'forget' };
  // Only where no kubelet is left to finish it: on a live node, a stale port mapping would swallow players.
  if (pod.spec.nodeName && !node && pod.metadata.deletionGracePeriodSeconds !== 0) {
    return { do: 'drop pod', pod, evidence: 'node' };
  }
  // Its agent's word goes on the server, which must therefore outlast the pod even if its fleet is deleted.
  const isHeld = metadata.deletionTimestamp !== undefined || metadata.finalizers?.includes(FINALIZER);
  if (node && !isNodeReady(node) && !isHeld) return { do: 'hold' };
  return removalOf(pod, status.reason === 'NodePressure' ? GRACE_UNDER_PRESSURE_SECONDS : undefined);
}

const removalOf = (pod: Pod, graceSeconds?: number): Step =>
  pod.metadata.deletionTimestamp ? NOTHING : { do: 'delete pod', pod, graceSeconds };

function decideDevelopment(server: GameServer, address: string): Step {
  if (!isStarting(server)) return NOTHING;
  const addresses = [{ type: 'InternalIP', address }];
  const ports = statusPortsOf(server.spec.ports);
  return { do: 'update', status: { state: 'Ready', address, addresses, nodeName: address, ports } };
}

function decideWithoutPod({ server, pod: stranger }: ServerSituation): Step {
  if (awaitsPorts(server)) return { do: 'claim ports' };
  if (server.status.state !== 'Starting') return unhealthy('pod', 'PodGone', 'The pod is gone.');
  if (!stranger) return { do: 'create pod' };
  return updateIfNeeded(causeChange(server, { reason: 'PodNameTaken', message: 'Another pod has this name.' }));
}

function decideUnplaced({ server, now, portsFit, nextPortRetryAt }: ServerSituation, pod: Pod): Step {
  const verdict = unschedulable(pod);
  // The pod that we see may be older than the server that we see.
  if (!verdict || server.status.nodeName || !isStarting(server)) return NOTHING;
  const explained = updateIfNeeded(causeChange(server, verdict));
  if (!verdict.forPorts) return explained;
  const taken = unhealthy('pod', 'PortTaken', `The pod cannot be placed with its ports: ${verdict.message}`);
  if (!portsFit()) return taken;
  // Some node has the ports and lacks something else. Another number may open another node, which helps only a
  // server that gets a replacement.
  if (!isReplaceable(server) || !server.spec.ports?.some(isChosenPort)) return explained;
  const wait = Math.max(verdict.since + SCHEDULER_PATIENCE_MS, nextPortRetryAt) - now;
  if (wait <= 0) return taken;
  // The set's turn can come sooner.
  const againInMs = Math.min(wait, SCHEDULER_PATIENCE_MS);
  return explained === NOTHING ? { do: 'nothing', againInMs } : explained;
}

/** Why a node that is Ready should have no idle server. */
function faultOf(node: Node): Cause | undefined {
  const [{ name }, pressures] = [node.metadata, pressuresOn(node)];
  if (pressures.length > 0) return { reason: 'NodePressure', message: `Node ${name} has ${pressures.join(' and ')}.` };
  return lacksAgent(node) ? { reason: 'NoAgent', message: `No agent runs on node ${name}.` } : undefined;
}

function selectionFaultOf(server: GameServer, node: Node): Cause | undefined {
  if (selectsItsNode(server, node)) return undefined;
  const message = `The labels of node ${node.metadata.name} no longer match the server's nodeSelector or affinity.`;
  return { reason: 'NodeNotSelected', message };
}

function decidePlaced(
  { server, node, now, leadingSince, portFault }: ServerSituation,
  pod: Pod,
  nodeName: string,
): Step {
  if (!node) return unhealthy('node', 'NodeGone', `Node ${nodeName} is gone.`);
  if (!isNodeReady(node)) {
    if (isExpendable(server)) return unhealthy('node', 'NodeNotReady', `Node ${nodeName} is not Ready.`);
    const since = Date.parse(conditionOf(node, 'Ready')?.lastTransitionTime ?? '') || leadingSince;
    const againInMs = Math.max(since + SILENT_NODE_PATIENCE_MS, leadingSince + TIME_TO_REPORT_MS) - now;
    if (againInMs > 0) return { do: 'nothing', againInMs };
    return unhealthy(
      'node',
      'NodeLost',
      `Node ${nodeName} was not Ready for ${formatDuration(SILENT_NODE_PATIENCE_MS)}.`,
    );
  }

  const nodeFault = faultOf(node);
  if (nodeFault && isExpendable(server)) return unhealthy('node', nodeFault.reason, nodeFault.message);
  const selectionFault = selectionFaultOf(server, node);
  if (selectionFault && isExpendable(server)) {
    return { do: 'end', evidence: 'node', ending: { state: 'Shutdown', ...selectionFault } };
  }

  const { status } = server;
  const address = nodeHasAddress(node, status.address) ? status.address : addressOf(node);
  if (!address) return NOTHING;
  // The game may have told others where it is. A match is left to run, at the new address.
  if (address !== status.address && isReady(server)) {
    return unhealthy('node', 'AddressChanged', `Node ${nodeName} no longer has the address ${status.address}.`);
  }
  const podAddresses = pod.status?.podIPs?.map(({ ip }) => ({ type: 'PodIP', address: ip }));
  const knownPodAddresses = status.addresses?.filter(({ type }) => type === 'PodIP') ?? [];
  const addresses = [...(node.status?.addresses ?? []), ...(podAddresses ?? knownPodAddresses)];
  const isUnannounced = awaitsPorts(server) || status.state === 'Starting';
  // Until the game is Ready, the pod's IP is not worth a write of its own.
  const addressesDue = status.state !== 'Scheduled' && !isDeepStrictEqual(addresses, status.addresses);
  const blocker = isStarting(server) ? blockerOf(pod) : undefined;
  return updateIfNeeded({
    ...causeChange(server, isIdle(server) ? (portFault ?? nodeFault ?? selectionFault ?? blocker) : undefined),
    ...(!status.nodeName && { nodeName, ports: statusPortsOf(server.spec.ports) }),
    ...((address !== status.address || addressesDue) && { address, addresses }),
    ...(isUnannounced && { state: 'Scheduled' }),
    ...(status.state === 'RequestReady' && { state: 'Ready', reason: null, message: null }),
  });
}

function addressOf(node: Node): string | undefined {
  const addresses = node.status?.addresses ?? [];
  return ADDRESS_ORDER.flatMap((wanted) => addresses.filter(({ type }) => type === wanted))[0]?.address;
}

/** Only a new reason is written: the wording of one changes often, and a waiting server must cost nothing. */
export function causeChange({ status }: GameServer, cause: Cause | undefined): NonNullable<ServerChange['status']> {
  return status.reason === cause?.reason ? {} : { reason: cause?.reason ?? null, message: cause?.message ?? null };
}

function updateIfNeeded(status: NonNullable<ServerChange['status']>): Step {
  return Object.keys(status).length > 0 ? { do: 'update', status } : NOTHING;
}
