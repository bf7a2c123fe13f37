import { keyOf } from '../../kube/index.js';
import { type GameServer, hasEnded, type ServerSelector } from '../../resources/index.js';

/** The servers of one namespace and state, and perhaps one label, by node and then by key. */
export interface Pool {
  readonly byNode: ReadonlyMap<string, ReadonlyMap<string, GameServer>>;
  readonly size: number;
}

/** How many servers of each state a node has, over all fleets. */
export interface NodeLoad {
  Allocated: number;
  Ready: number;
}

const EMPTY: Pool = { byNode: new Map(), size: 0 };

function poolNames(
  namespace: string | undefined,
  state: string,
  labels: Readonly<Record<string, string>> = {},
): string[] {
  const all = `${namespace} ${state}`;
  return [all, ...Object.entries(labels).map(([key, value]) => `${all} ${key}=${value}`)];
}

/** The servers that could be allocated, arranged so that a request looks only at those that share one of its labels. */
export class Pools {
  private readonly servers = new Map<string, GameServer>();
  private readonly pools = new Map<string, { byNode: Map<string, Map<string, GameServer>>; size: number }>();
  private readonly loads = new Map<string, NodeLoad>();

  /** Puts a server's current form in place of its last one. */
  set(key: string, server: GameServer | undefined): void {
    const before = this.servers.get(key);
    if (before) this.remove(before);
    if (server && isCandidate(server)) this.add(server);
  }

  /** The smallest pool that holds every server that the selector could match. */
  poolFor(namespace: string, { gameServerState, matchLabels }: ServerSelector): Pool {
    return poolNames(namespace, gameServerState, matchLabels)
      .map((name) => this.pools.get(name) ?? EMPTY)
      .reduce((smallest, pool) => (pool.size < smallest.size ? pool : smallest));
  }

  loadOf(nodeName: string): Readonly<NodeLoad> {
    return this.loads.get(nodeName) ?? { Allocated: 0, Ready: 0 };
  }

  private add(server: GameServer): void {
    const { key, nodeName, names } = this.place(server, 1);
    this.servers.set(key, server);
    for (const name of names) {
      const pool = this.pools.get(name) ?? { byNode: new Map<string, Map<string, GameServer>>(), size: 0 };
      pool.byNode.set(nodeName, (pool.byNode.get(nodeName) ?? new Map<string, GameServer>()).set(key, server));
      pool.size++;
      this.pools.set(name, pool);
    }
  }

  private remove(server: GameServer): void {
    const { key, nodeName, names } = this.place(server, -1);
    this.servers.delete(key);
    for (const name of names) {
      const pool = this.pools.get(name);
      const onNode = pool?.byNode.get(nodeName);
      if (!pool || !onNode?.delete(key)) continue;
      if (onNode.size === 0) pool.byNode.delete(nodeName);
      if (--pool.size === 0) this.pools.delete(name);
    }
  }

  /** Counts a server on or off its node, and says where it belongs. */
  private place({ metadata, status }: GameServer, change: 1 | -1): { key: string; nodeName: string; names: string[] } {
    const { nodeName = '' } = status;
    const state = status.state === 'Ready' ? 'Ready' : 'Allocated';
    const load = { ...this.loadOf(nodeName) };
    load[state] += change;
    if (load.Allocated + load.Ready > 0) this.loads.set(nodeName, load);
    else this.loads.delete(nodeName);
    return { key: keyOf(metadata), nodeName, names: poolNames(metadata.namespace, state, metadata.labels) };
  }
}

function isCandidate(server: GameServer): boolean {
  return !hasEnded(server) && (server.status.state === 'Ready' || server.status.state === 'Allocated');
}
