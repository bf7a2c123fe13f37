// A draining node is cordoned, and goes once it holds nothing that must be waited for.
import { messageOf } from '../base/errors.js';
import { counted, firstFew } from '../base/text.js';
import { ifPresent, isConflict, isNotFound, type KubeApi, KubeApiError } from '../kube/index.js';
import { AGENT_ANNOTATIONS } from '../resources/agent.js';
import { hasFinished, Node, Pod } from '../resources/core/index.js';
import {
  DRAIN_REASON,
  DRAINING,
  type DrainReason,
  GameServer,
  hasEnded,
  isCordoned,
  isIdle,
  isMatch,
  isReplaceable,
  ownerOf,
  SYSTEM_NAMESPACE,
} from '../resources/index.js';
import { isTestGame } from './trial.js';

/** Only such a drain is ever undone: `shrink` began it, or the scaler did. */
export const isForSize = (reason: DrainReason | undefined): boolean => reason === 'shrink' || reason === 'idle';

export interface NodeContents {
  readonly servers: readonly GameServer[];
  readonly pods: readonly Pod[];
}

/** Without the marks of a drain that a person has undone. They would make that person's next cordon look like ours. */
export function annotationsOf(node: Node): Record<string, string> {
  const { [DRAINING]: _since, [DRAIN_REASON]: _reason, ...others } = node.metadata.annotations ?? {};
  return isCordoned(node) ? { ...node.metadata.annotations } : others;
}

export async function startDrain(api: KubeApi, name: string, reason: DrainReason, since: number): Promise<void> {
  const annotations = { [DRAINING]: new Date(since).toISOString(), [DRAIN_REASON]: reason };
  await ifPresent(api.patch(Node, { name }, { merge: { metadata: { annotations }, spec: { unschedulable: true } } }));
}

/** It names the version that was seen to be healthy, so it loses to a spot notice or a silence that came since. */
export async function takeBack(api: KubeApi, { metadata: { name, resourceVersion } }: Node): Promise<void> {
  const metadata = { resourceVersion, annotations: { [DRAINING]: null, [DRAIN_REASON]: null } };
  await ifPresent(api.patch(Node, { name }, { merge: { metadata, spec: { unschedulable: null } } }));
}

/** None, in a cluster whose `up` stopped before it had installed our resources. */
export async function serversOn(api: KubeApi, node: string): Promise<GameServer[]> {
  return (await ifPresent(api.list(GameServer, { fieldSelector: `status.nodeName=${node}` })))?.items ?? [];
}

export async function contentsOf(api: KubeApi, node: string): Promise<NodeContents> {
  const { items: pods } = await api.list(Pod, { fieldSelector: `spec.nodeName=${node}` });
  return { pods, servers: await serversOn(api, node) };
}

/** Returns why the pod may not go yet, such as its disruption budget. */
export async function evict(api: KubeApi, { metadata: { name, namespace, uid } }: Pod): Promise<string[]> {
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name, namespace },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    await api.create<Pod | typeof eviction>(Pod, eviction, { subresource: 'eviction' });
    return [];
  } catch (error) {
    if (isNotFound(error) || isConflict(error)) return [];
    if (error instanceof KubeApiError) return [`${name}: ${error.causes[0]?.message ?? messageOf(error)}`];
    throw error;
  }
}

export interface DrainPlan {
  readonly evict: readonly Pod[];
  /** What keeps the node, as phrases. None means that it can go. */
  readonly waitingFor: readonly string[];
}

const UNSEEN = 'that it may be playing unseen, as it is silent';

function phrase(objects: readonly (GameServer | Pod)[], one: string, many: string): string[] {
  if (objects.length === 0) return [];
  const names = objects.map(({ metadata }) => metadata.name);
  return [`${counted(objects.length, one, many)} (${firstFew(names)})`];
}

/** These would only come back, and go with the node. */
export const belongsToNode = (pod: Pod): boolean =>
  Boolean(ownerOf(pod, 'DaemonSet') ?? ownerOf(pod, 'Node')) || pod.metadata.namespace === SYSTEM_NAMESPACE;

/** Game pods are never evicted here. The controller moves idle servers, with writes that lose to an allocation. */
export function planDrain(node: NodeContents & { isReady: boolean; isRunning: boolean }): DrainPlan {
  const { isReady, isRunning, servers, pods } = node;
  const running = pods.filter((pod) => !hasFinished(pod) && !belongsToNode(pod));
  const others = running.filter((pod) => !ownerOf(pod, 'GameServer'));
  const evict = isReady ? others.filter(({ metadata }) => !metadata.deletionTimestamp) : [];

  const byUid = new Map(servers.map((server) => [server.metadata.uid, server]));
  const isOnItsWay = (pod: Pod): boolean => {
    const owner = ownerOf(pod, 'GameServer');
    const server = byUid.get(owner?.uid);
    // A server does not name its node until just after its pod is placed.
    if (owner && !server) return true;
    // Nothing will ever remove a dead server that has no fleet.
    return (
      Boolean(pod.metadata.deletionTimestamp) || (server !== undefined && hasEnded(server) && isReplaceable(server))
    );
  };
  // A silent node never reports that a pod has stopped.
  const inTransit = isReady ? running.filter(isOnItsWay) : [];

  // It may only be cut off, and its games can allocate themselves. Only its agent knows that one has not.
  const mayBePlaying = (pod: Pod): boolean => {
    const owner = ownerOf(pod, 'GameServer');
    return owner !== undefined && !byUid.get(owner.uid)?.metadata.annotations?.[AGENT_ANNOTATIONS.finished];
  };
  const unseen = !isReady && isRunning ? running.filter(mayBePlaying) : [];

  const idle = servers.filter((server) => isIdle(server) && !isTestGame(server));
  const fleetless = idle.filter((server) => !isReplaceable(server));
  return {
    evict,
    waitingFor: [
      ...phrase(servers.filter(isMatch), 'match', 'matches'),
      ...phrase(fleetless, 'server with no fleet', 'servers with no fleet'),
      ...phrase(idle.filter(isReplaceable), 'idle server to move', 'idle servers to move'),
      ...phrase(unseen, `game ${UNSEEN}`, `games ${UNSEEN}`),
      ...phrase(evict, 'pod to be evicted', 'pods to be evicted'),
      ...phrase(inTransit, 'pod to stop', 'pods to stop'),
    ],
  };
}
