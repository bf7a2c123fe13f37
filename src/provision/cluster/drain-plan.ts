import { counted } from '../../base/text.js';
import { hasFinished, type Pod } from '../../resources/core/index.js';
import {
  type GameServer,
  hasEnded,
  isIdle,
  isMatch,
  isReplaceable,
  ownerOf,
  SYSTEM_NAMESPACE,
} from '../../resources/index.js';

export interface NodeContents {
  readonly isReady: boolean;
  /** By EC2's word. */
  readonly isRunning: boolean;
  readonly servers: readonly GameServer[];
  readonly pods: readonly Pod[];
}

export interface DrainPlan {
  readonly evict: readonly Pod[];
  /** What keeps the node, as phrases. None means that it can go. */
  readonly waitingFor: readonly string[];
}

const NAMES_SHOWN = 3;
const UNSEEN = 'that it may be playing unseen, as it is silent';

function phrase(objects: readonly (GameServer | Pod)[], one: string, many: string): string[] {
  if (objects.length === 0) return [];
  const names = objects.slice(0, NAMES_SHOWN).map(({ metadata }) => metadata.name);
  return [`${counted(objects.length, one, many)} (${names.join(', ')}${objects.length > NAMES_SHOWN ? ', …' : ''})`];
}

/** These would only come back, and go with the node. */
const belongsToNode = (pod: Pod): boolean =>
  Boolean(ownerOf(pod, 'DaemonSet') ?? ownerOf(pod, 'Node')) || pod.metadata.namespace === SYSTEM_NAMESPACE;

/** Game pods are never evicted here. The controller moves idle servers, with writes that lose to an allocation. */
export function planDrain({ isReady, isRunning, servers, pods }: NodeContents): DrainPlan {
  const running = pods.filter((pod) => !hasFinished(pod) && !belongsToNode(pod));
  const others = running.filter((pod) => !ownerOf(pod, 'GameServer'));
  const evict = others.filter(({ metadata }) => !metadata.deletionTimestamp);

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

  // It may only be cut off, and its games can allocate themselves.
  const unseen = !isReady && isRunning ? running.filter((pod) => !others.includes(pod)) : [];

  const idle = servers.filter(isIdle);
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
