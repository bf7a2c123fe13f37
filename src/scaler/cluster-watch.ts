// What the scaler knows of Kubernetes. Watches keep it up to date, so that a round reads nothing.
import type { Clock } from '../base/clock.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { type CacheOptions, type Index, type KubeApi, WatchCache } from '../kube/index.js';
import { type ClusterState, FENCE_QUERY, JOIN_TOKENS, type NodeContents, stateOfCluster } from '../machines/index.js';
import { roomTakenBy } from '../reports/room.js';
import { AGENT_APP } from '../resources/agent.js';
import { ConfigMap, Node, Pod, type PodSpec, Secret } from '../resources/core/index.js';
import { Fleet, GameServer, SYSTEM_NAMESPACE } from '../resources/index.js';
import type { Objects } from './demand.js';

function trimSpec(spec: PodSpec): PodSpec {
  const { nodeName, nodeSelector, affinity, tolerations, overhead, resources } = spec;
  const [containers, initContainers] = [spec.containers.map(roomTakenBy), spec.initContainers?.map(roomTakenBy)];
  return { nodeName, nodeSelector, affinity, tolerations, overhead, resources, containers, initContainers };
}

function trimPod({ metadata, spec, status = {} }: Pod): Pod {
  const conditions = status.conditions?.filter(({ type }) => type === 'PodScheduled');
  const containerStatuses = status.containerStatuses?.slice(0, 1).map(({ name, state }) => ({ name, state }));
  return { metadata, spec: trimSpec(spec), status: { phase: status.phase, conditions, containerStatuses } };
}

function trimServer({ metadata, spec, status: { state, nodeName, message } }: GameServer): GameServer {
  const template = { ...spec.template, spec: trimSpec(spec.template.spec) };
  return {
    metadata,
    spec: { ...spec, template, counters: undefined, lists: undefined },
    status: { state, nodeName, message },
  };
}

export class ClusterWatch {
  private readonly nodes: WatchCache<Node>;
  private readonly pods: WatchCache<Pod>;
  private readonly servers: WatchCache<GameServer>;
  private readonly fleets: WatchCache<Fleet>;
  private readonly tokens: WatchCache<Secret>;
  private readonly fence: WatchCache<ConfigMap>;
  private readonly agents: Index<Pod>;
  private readonly podsByNode: Index<Pod>;
  private readonly serversByNode: Index<GameServer>;

  constructor(api: KubeApi, clock: Clock, onChange: () => void, onError: (error: unknown) => void) {
    const cacheOf = <T extends KubeObject>(kind: Kind<T>, options: Partial<CacheOptions<T>> = {}): WatchCache<T> => {
      const cache = new WatchCache(api, kind, { ...options, clock, onError });
      cache.onChange(onChange);
      return cache;
    };
    this.nodes = cacheOf(Node);
    this.pods = cacheOf(Pod, { trim: trimPod });
    this.servers = cacheOf(GameServer, { trim: trimServer });
    this.fleets = cacheOf(Fleet);
    this.tokens = cacheOf(Secret, { ...JOIN_TOKENS, trim: ({ metadata }) => ({ metadata }) });
    this.fence = cacheOf(ConfigMap, FENCE_QUERY);
    this.agents = this.pods.index(({ metadata }) =>
      metadata.namespace === SYSTEM_NAMESPACE ? metadata.labels?.[AGENT_APP.label] : undefined,
    );
    this.podsByNode = this.pods.index(({ spec }) => spec.nodeName);
    this.serversByNode = this.servers.index(({ status }) => status.nodeName);
  }

  /** Returns once every list has come. The watches go on until the signal aborts. */
  async start(signal: AbortSignal): Promise<void> {
    const caches = [this.nodes, this.pods, this.servers, this.fleets, this.tokens];
    // Without the fence it only keeps the fenced minions, so it does not wait for that.
    for (const cache of [...caches, this.fence]) void cache.run(signal);
    await Promise.all(caches.map((cache) => cache.synced(signal)));
  }

  get objects(): Objects {
    return { fleets: this.fleets.values(), servers: this.servers.values(), pods: this.pods.values() };
  }

  get state(): ClusterState {
    return stateOfCluster(
      this.nodes.values(),
      this.agents.values(AGENT_APP.value),
      this.tokens.values(),
      this.fence.values(),
    );
  }

  contentsOf(node: string): NodeContents {
    return { pods: this.podsByNode.get(node), servers: this.serversByNode.get(node) };
  }
}
