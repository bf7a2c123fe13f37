import { SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { ifPresent, type KubeClient } from '../../kube/index.js';
import { Node } from '../../resources/core/index.js';
import { GameServer, isMatch } from '../../resources/index.js';

// A security group that drops our packets gives no refusal, and `up` may be about to mend it.
const FIRST_ANSWER_MS = 10 * SECOND;

/** What Kubernetes says. */
export interface ClusterView {
  readonly client: KubeClient;
  readonly nodes: ReadonlyMap<string, Node>;
  readonly matches: readonly Match[];
}

/** An Allocated or Reserved server. */
export interface Match {
  readonly node: string | undefined;
  readonly ports: readonly number[];
}

/** The view, or why there is none. */
export async function viewCluster(client: KubeClient, signal: AbortSignal | undefined): Promise<ClusterView | string> {
  try {
    await client.text({ path: '/version', timeoutMs: FIRST_ANSWER_MS, signal });
    // A cluster whose `up` stopped early does not have our resources yet.
    const [nodes, servers] = await Promise.all([
      client.list(Node, { signal }),
      ifPresent(client.list(GameServer, { signal })),
    ]);
    return {
      client,
      nodes: new Map(nodes.items.map((node) => [node.metadata.name, node])),
      matches: (servers?.items ?? []).filter(isMatch).map(({ status }) => ({
        node: status.nodeName,
        ports: (status.ports ?? []).map(({ port }) => port),
      })),
    };
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof KubeUpError) return error.message;
    throw error;
  }
}
