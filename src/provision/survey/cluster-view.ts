import { pause, SECOND } from '../../base/clock.js';
import { KubeUpError, systemCode } from '../../base/errors.js';
import { ifPresent, isTransient, isUnreachable, type KubeClient } from '../../kube/index.js';
import { Node } from '../../resources/core/index.js';
import { GameServer, isMatch } from '../../resources/index.js';
import type { Session } from '../session.js';

// A security group that drops our packets gives no refusal, and `up` may be about to mend it.
const FIRST_ANSWER_MS = 10 * SECOND;
const BROKEN_MASTER = ['ECONNREFUSED', 'CERT_HAS_EXPIRED'];

export const UNREACHABLE_REMEDY =
  'If your address has changed, let yourself back in with `kube-up up --admin-cidr ADDRESS/32`. ' +
  "Otherwise read the master's console with `kube-up logs` and its id.";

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

/** Why a master that has booted gave no view. */
export interface NoView {
  readonly reason: string;
  /** The master itself turned us away, as when its API server is down. If not, all may be well behind a firewall. */
  readonly masterIsBroken: boolean;
}

/** Tries again for `withinMs` while the API server is away. */
export async function viewCluster(
  client: KubeClient,
  { clock, signal }: Session,
  withinMs: number,
): Promise<ClusterView | NoView> {
  const giveUpAt = clock.now() + withinMs;
  for (;;) {
    try {
      return await read(client, signal);
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof KubeUpError)) throw error;
      const code = systemCode(error.cause) ?? '';
      if (!isTransient(error) || code === 'CERT_HAS_EXPIRED' || clock.now() >= giveUpAt) {
        return { reason: error.message, masterIsBroken: !isUnreachable(error) || BROKEN_MASTER.includes(code) };
      }
      await pause(clock, 2 * SECOND, signal);
    }
  }
}

async function read(client: KubeClient, signal: AbortSignal | undefined): Promise<ClusterView> {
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
}
