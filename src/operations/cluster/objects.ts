// All that `status` reads from Kubernetes.
import { systemClock } from '../../base/clock.js';
import { CONTROLLER } from '../../install/readiness.js';
import { ifPresent, type KubeApi } from '../../kube/index.js';
import { REFUSALS, refusedIn } from '../../reports/refusals.js';
import { onlyRoomTaken } from '../../reports/room.js';
import type { ClusterObjects } from '../../reports/status.js';
import { ConfigMap, Deployment, Node, Pod } from '../../resources/core/index.js';
import { Fleet, FleetAutoscaler, GameServer } from '../../resources/index.js';
import { failedStartsOf } from '../games/ended.js';
import { readPolicies } from '../links/objects.js';

export async function readObjects(
  api: KubeApi,
  ports: ClusterObjects['ports'],
  signal?: AbortSignal,
  namespace?: string,
): Promise<ClusterObjects> {
  const [controller, published, fleets, autoscalers, servers, nodes, pods, policies] = await Promise.all([
    ifPresent(api.get(Deployment, CONTROLLER, { signal })),
    ifPresent(api.get(ConfigMap, REFUSALS, { signal })),
    api.list(Fleet, { namespace, signal }),
    api.list(FleetAutoscaler, { namespace, signal }),
    api.list(GameServer, { namespace, signal }),
    api.list(Node, { signal }),
    api.list(Pod, { namespace, signal, trim: onlyRoomTaken }),
    readPolicies(api, { namespace, signal }),
  ]);
  return {
    ports,
    now: systemClock.now(),
    controller,
    refusals: refusedIn(published, namespace),
    fleets: fleets.items,
    autoscalers: autoscalers.items,
    servers: servers.items,
    ended: await failedStartsOf(api, fleets.items, signal),
    nodes: nodes.items,
    pods: pods.items,
    policies,
  };
}
