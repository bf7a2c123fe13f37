import type { Clock } from '../base/clock.js';
import { type KubeApi, WatchCache } from '../kube/index.js';
import { Node, Pod } from '../resources/core/index.js';
import { GameServer, LABELS } from '../resources/index.js';

export interface Caches {
  readonly servers: WatchCache<GameServer>;
  readonly pods: WatchCache<Pod>;
  readonly nodes: WatchCache<Node>;
}

// The pod template is most of a server, and the agent never reads it.
const trimServer = (server: GameServer): GameServer => ({
  ...server,
  spec: { ...server.spec, template: { spec: { containers: [] } } },
});

const trimPod = ({ metadata: { name, namespace, uid, resourceVersion }, status }: Pod): Pod => ({
  metadata: { name, namespace, uid, resourceVersion },
  spec: { containers: [] },
  status: {
    containerStatuses: status?.containerStatuses?.map(({ name, containerID, state }) => ({ name, containerID, state })),
  },
});

/** Three watches, however many games there are, and each of this node alone. */
export function cachesFor(api: KubeApi, nodeName: string, clock: Clock, onError: (error: unknown) => void): Caches {
  return {
    servers: new WatchCache(api, GameServer, {
      clock,
      onError,
      fieldSelector: `status.nodeName=${nodeName}`,
      trim: trimServer,
    }),
    pods: new WatchCache(api, Pod, {
      clock,
      onError,
      fieldSelector: `spec.nodeName=${nodeName}`,
      labelSelector: `${LABELS.role}=gameserver`,
      trim: trimPod,
    }),
    nodes: new WatchCache(api, Node, { clock, onError, fieldSelector: `metadata.name=${nodeName}` }),
  };
}
