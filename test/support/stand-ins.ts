// Kubelets and games for an API server that has no machines. They use nothing but the Kubernetes API.
import { systemClock } from '../../src/base/clock.js';
import { ifPresent, isConflict, keyOf, type KubeApi, WatchCache, WorkQueue } from '../../src/kube/index.js';
import { type ContainerState, isNodeReady, Node, Pod, type PodStatus } from '../../src/resources/core/index.js';
import { GameServer } from '../../src/resources/index.js';

export interface NodeOptions {
  labels?: Record<string, string>;
  /** How many pods fit. */
  pods?: number;
  address?: string;
}

/** What becomes of a pod once it has a node. */
export interface Behaviour {
  /** The kubelet reports this. Nothing, while it is still busy. By default every container runs. */
  status?: (pod: Pod) => PodStatus | undefined;
  /** Whether the game asks to be Ready now. By default it does. */
  isReady?: (server: GameServer) => boolean;
}

/** A pod's status with its containers running, but for those that are given another state. */
export function running(pod: Pod, states: Record<string, ContainerState> = {}): PodStatus {
  const containerStatuses = pod.spec.containers.map(({ name, image }) => ({
    name,
    image,
    imageID: '',
    ready: !states[name],
    restartCount: 0,
    state: states[name] ?? { running: {} },
  }));
  return { phase: 'Running', podIP: '10.128.0.2', podIPs: [{ ip: '10.128.0.2' }], containerStatuses };
}

export class StandIns {
  readonly nodes: WatchCache<Node>;
  readonly pods: WatchCache<Pod>;
  readonly servers: WatchCache<GameServer>;
  /** By the image of a pod's first container. After changing your mind about a pod, call `lookAgain`. */
  readonly images = new Map<string, Behaviour>();
  private readonly queue: WorkQueue;
  private nodesMade = 0;

  constructor(private readonly api: KubeApi) {
    const clock = systemClock;
    this.nodes = new WatchCache(api, Node, { clock });
    this.pods = new WatchCache(api, Pod, { clock });
    this.servers = new WatchCache(api, GameServer, { clock });
    this.queue = new WorkQueue({ clock, concurrency: 32, reconcile: (key) => this.play(key), onError: () => {} });
    this.pods.onChange((_, pod) => pod && this.queue.add(keyOf(pod.metadata)));
    this.servers.onChange((_, server) => server && this.queue.add(keyOf(server.metadata)));
    this.nodes.onChange(() => this.lookAgain());
  }

  async run(signal: AbortSignal) {
    await Promise.all([this.nodes, this.pods, this.servers, this.queue].map((part) => part.run(signal)));
  }

  lookAgain() {
    for (const pod of this.pods.values()) this.queue.add(keyOf(pod.metadata));
  }

  async addNode(name: string, { labels, pods = 110, address }: NodeOptions = {}) {
    const n = ++this.nodesMade;
    const host = `${n >> 8}.${n & 255}`;
    const capacity = { cpu: '64', memory: '256Gi', pods: `${pods}` };
    const status = {
      capacity,
      allocatable: capacity,
      addresses: [
        { type: 'InternalIP', address: `10.0.${host}` },
        { type: 'ExternalIP', address: address ?? `198.18.${host}` },
      ],
      conditions: [{ type: 'Ready', status: 'True' }],
    };
    await this.api.create(Node, { metadata: { name, labels: { 'kubernetes.io/hostname': name, ...labels } }, status });
    // Admission taints a new node as not ready.
    await this.nodes.track(() => this.api.patch(Node, { name }, { merge: { spec: { taints: null } } }));
  }

  /** Does what Kubernetes does when a kubelet falls silent, or returns. A silent node does nothing for its pods. */
  async setSilent(name: string, silent: boolean, since = Date.now()) {
    const lastTransitionTime = new Date(since).toISOString();
    const conditions = [{ type: 'Ready', status: silent ? 'Unknown' : 'True', lastTransitionTime }];
    const taints = ['NoSchedule', 'NoExecute'].map((effect) => ({ key: 'node.kubernetes.io/unreachable', effect }));
    await this.api.patch(Node, { name }, { merge: { spec: { taints: silent ? taints : null } } });
    await this.api.patch(Node, { name }, { merge: { status: { conditions } } }, { subresource: 'status' });
  }

  async report(pod: Pick<Pod, 'metadata'>, status: PodStatus) {
    await this.pods.track(() => this.api.patch(Pod, pod.metadata, { merge: { status } }, { subresource: 'status' }));
  }

  private async play(key: string) {
    const pod = this.pods.get(key);
    const node = this.nodes.get(pod?.spec.nodeName ?? '');
    if (!pod || !node || !isNodeReady(node)) return;
    const { metadata } = pod;
    if (metadata.deletionTimestamp) {
      const options = { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } };
      await this.pods.trackDelete(pod, () => this.api.delete(Pod, metadata, options));
      return;
    }
    const { status = running, isReady = () => true } = this.images.get(pod.spec.containers[0]?.image ?? '') ?? {};
    if (pod.status?.phase === 'Pending' && !pod.status.containerStatuses) {
      const next = status(pod);
      if (next) await ifPresent(this.report(pod, next));
      return;
    }
    const server = this.servers.get(key);
    const gameRuns = pod.status?.containerStatuses?.[0]?.state?.running;
    if (!gameRuns || server?.status.state !== 'Scheduled' || !isReady(server)) return;
    const merge = { metadata: { resourceVersion: server.metadata.resourceVersion }, status: { state: 'RequestReady' } };
    try {
      await this.servers.track(() => this.api.patch(GameServer, metadata, { merge }));
    } catch (error) {
      if (!isConflict(error)) throw error;
    }
  }
}
