// The scheduler, the kubelets, the garbage collector and the games, with the fewest requests that each could make.
import { systemClock } from '../../../src/base/clock.js';
import { messageOf } from '../../../src/base/errors.js';
import type { Kind, KubeObject } from '../../../src/base/kube-object.js';
import {
  type Index,
  isConflict,
  isNotFound,
  keyOf,
  type KubeClient,
  WatchCache,
  WorkQueue,
} from '../../../src/kube/index.js';
import { type Container, type ContainerStatus, Node, Pod, type PodStatus } from '../../../src/resources/core/index.js';
import { GameServer, GameServerSet, ownerOf } from '../../../src/resources/index.js';

const CONCURRENCY = 64;

interface Binding extends KubeObject {
  target: { kind: 'Node'; name: string };
}
const Binding: Kind<Binding> = { apiVersion: 'v1', kind: 'Binding', plural: 'pods', namespaced: true };

export const hostPortsOf = ({ spec }: Pod): number[] =>
  spec.containers.flatMap(({ ports = [] }) => ports.flatMap(({ hostPort }) => hostPort ?? []));

function runningStatus({ spec, metadata }: Pod, podIP: string): PodStatus {
  const running = ({ name, image }: Container): ContainerStatus => ({
    name,
    image,
    imageID: '',
    containerID: `containerd://${metadata.uid}-${name}`,
    ready: true,
    restartCount: 0,
    state: { running: {} },
  });
  return {
    phase: 'Running',
    podIP,
    podIPs: [{ ip: podIP }],
    containerStatuses: spec.containers.map(running),
    initContainerStatuses: spec.initContainers?.map(running),
  };
}

export class StandIns {
  readonly pods: WatchCache<Pod>;
  readonly servers: WatchCache<GameServer>;
  readonly sets: WatchCache<GameServerSet>;
  private readonly queue: WorkQueue;
  private readonly podsByNode: Index<Pod>;
  /** The host ports of each node, from the moment a pod is picked for it until that pod is gone. */
  private readonly nodes = new Map<string, Set<number>>();
  private readonly deletedOwners = new Set<string | undefined>();
  /** A binding's reply does not hold the pod, so the cache learns of it only later. */
  private readonly bound = new Set<string | undefined>();
  private addresses = 0;

  constructor(private readonly api: KubeClient) {
    const clock = systemClock;
    this.pods = new WatchCache(api, Pod, { clock });
    this.servers = new WatchCache(api, GameServer, { clock });
    this.sets = new WatchCache(api, GameServerSet, { clock });
    this.podsByNode = this.pods.index(({ spec }) => spec.nodeName);
    const onError = (key: string, error: unknown): void => {
      if (!isConflict(error) && !isNotFound(error)) console.error(`The stand-ins, at ${key}: ${messageOf(error)}`);
    };
    this.queue = new WorkQueue({ clock, concurrency: CONCURRENCY, reconcile: (key) => this.play(key), onError });

    const serversBySet = this.servers.index((server) => ownerOf(server, 'GameServerSet')?.uid);
    this.pods.onChange((before, pod) => {
      if (pod) this.lookAt(pod);
      else if (before) for (const port of hostPortsOf(before)) this.nodes.get(before.spec.nodeName ?? '')?.delete(port);
    });
    this.servers.onChange((before, server) => {
      if (!server) this.deletedOwners.add(before?.metadata.uid);
      this.lookAt(server ?? before);
    });
    this.sets.onChange((before, set) => {
      if (set) return;
      this.deletedOwners.add(before?.metadata.uid);
      for (const server of serversBySet.values(before?.metadata.uid ?? '')) this.lookAt(server);
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.pods, this.servers, this.sets, this.queue].map((part) => part.run(signal)));
  }

  async addNode(name: string): Promise<void> {
    const host = this.nextHost();
    const capacity = { cpu: '64', memory: '256Gi', pods: '250' };
    const addresses = [
      { type: 'InternalIP', address: `10.0.${host}` },
      { type: 'ExternalIP', address: `198.18.${host}` },
    ];
    const status = { capacity, allocatable: capacity, addresses, conditions: [{ type: 'Ready', status: 'True' }] };
    await this.api.create(Node, { metadata: { name }, status });
    // Admission taints a new node as not ready.
    await this.api.patch(Node, { name }, { merge: { spec: { taints: null } } });
    this.nodes.set(name, new Set());
  }

  /** Its pods are collected at once, where Kubernetes would first wait for most of a minute. */
  async deleteNode(name: string): Promise<void> {
    this.nodes.delete(name);
    await this.api.delete(Node, { name });
    for (const pod of this.podsByNode.values(name)) this.lookAt(pod);
  }

  private lookAt(object: KubeObject | undefined): void {
    if (object) this.queue.add(keyOf(object.metadata));
  }

  private nextHost(): string {
    const n = ++this.addresses;
    return `${(n >> 8) & 255}.${n & 255}`;
  }

  private isOrphan({ metadata }: KubeObject): boolean {
    return (
      !metadata.deletionTimestamp && (metadata.ownerReferences ?? []).some(({ uid }) => this.deletedOwners.has(uid))
    );
  }

  /** One step for the server and the pod of this name. Each write brings them back for the next. */
  private async play(key: string): Promise<void> {
    const { api, pods, servers } = this;
    const [pod, server] = [pods.get(key), servers.get(key)];
    if (server && this.isOrphan(server)) {
      await servers.trackDelete(server, () => api.delete(GameServer, server.metadata));
    } else if (!pod) {
      return;
    } else if (this.isOrphan(pod)) {
      await pods.trackDelete(pod, () => api.delete(Pod, pod.metadata));
    } else if (!pod.spec.nodeName) {
      if (!pod.metadata.deletionTimestamp) await this.schedule(pod);
    } else if (pod.metadata.deletionTimestamp || !this.nodes.has(pod.spec.nodeName)) {
      await pods.trackDelete(pod, () => api.delete(Pod, pod.metadata, { gracePeriodSeconds: 0 }));
    } else if (pod.status?.phase === 'Pending') {
      const merge = { status: runningStatus(pod, `10.128.${this.nextHost()}`) };
      await pods.track(() => api.patch(Pod, pod.metadata, { merge }, { subresource: 'status' }));
    } else if (server?.status.state === 'Scheduled' && !server.metadata.deletionTimestamp) {
      const { resourceVersion } = server.metadata;
      const merge = { metadata: { resourceVersion }, status: { state: 'RequestReady' } };
      await servers.track(() => api.patch(GameServer, server.metadata, { merge }));
    }
  }

  /** Binds the pod to the emptiest node that has its ports free. */
  private async schedule(pod: Pod): Promise<void> {
    const { name, namespace, uid } = pod.metadata;
    if (this.bound.has(uid)) return;
    const ports = hostPortsOf(pod);
    let best: [string, Set<number>] | undefined;
    for (const entry of this.nodes) {
      const [, taken] = entry;
      if ((!best || taken.size < best[1].size) && !ports.some((port) => taken.has(port))) best = entry;
    }
    if (!best) throw new Error(`No node has the ports ${ports.join()} free.`);
    const [node, taken] = best;
    for (const port of ports) taken.add(port);
    try {
      const binding: Binding = { metadata: { name, namespace, uid }, target: { kind: 'Node', name: node } };
      await this.api.create(Binding, binding, { subresource: 'binding' });
      this.bound.add(uid);
    } catch (error) {
      for (const port of ports) taken.delete(port);
      throw error;
    }
  }
}
