// The scheduler, the kubelets, the garbage collector and the games, with the fewest requests that each could make.
import { systemClock } from '../../../src/base/clock.js';
import { messageOf } from '../../../src/base/errors.js';
import type { KubeObject } from '../../../src/base/kube-object.js';
import {
  type Index,
  isConflict,
  isNotFound,
  isRemoved,
  pathOf,
  type RawRequest,
  keyOf,
  type KubeClient,
  WatchCache,
  WorkQueue,
} from '../../../src/kube/index.js';
import { type Container, type ContainerStatus, Node, Pod, type PodStatus } from '../../../src/resources/core/index.js';
import { GameServer, GameServerSet, ownerOf } from '../../../src/resources/index.js';

const CONCURRENCY = 64;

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
  /** Cached versions that a write of ours has made out of date. */
  private readonly written = new WeakSet<KubeObject>();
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
    const [pod, server] = [this.pods.get(key), this.servers.get(key)];
    if ([pod, server].some((object) => object && this.written.has(object))) return;
    if (server && this.isOrphan(server)) {
      await this.write(server, { method: 'DELETE', path: pathOf(GameServer, server.metadata) });
    } else if (!pod) {
      return;
    } else if (this.isOrphan(pod)) {
      await this.write(pod, { method: 'DELETE', path: pathOf(Pod, pod.metadata) });
    } else if (!pod.spec.nodeName) {
      if (!pod.metadata.deletionTimestamp) await this.schedule(pod);
    } else if (pod.metadata.deletionTimestamp || !this.nodes.has(pod.spec.nodeName)) {
      if (isRemoved(pod)) return;
      await this.write(pod, { method: 'DELETE', path: pathOf(Pod, pod.metadata), body: { gracePeriodSeconds: 0 } });
    } else if (pod.status?.phase === 'Pending') {
      const body = { ...pod, status: { ...pod.status, ...runningStatus(pod, `10.128.${this.nextHost()}`) } };
      await this.write(pod, { method: 'PUT', path: pathOf(Pod, pod.metadata, 'status'), body });
    } else if (server?.status.state === 'Scheduled' && !server.metadata.deletionTimestamp) {
      const body = {
        metadata: { resourceVersion: server.metadata.resourceVersion },
        status: { state: 'RequestReady' },
      };
      await this.write(server, { method: 'PATCH', path: pathOf(GameServer, server.metadata), body });
    }
  }

  /** The reply is left unread, in the form that is cheapest to send: the watch will tell. */
  private async write(seen: KubeObject, request: RawRequest): Promise<void> {
    const type = request.method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { 'content-type': type, accept: 'application/vnd.kubernetes.protobuf, application/json' };
    await this.api.text({ ...request, headers, query: { fieldValidation: 'Ignore' } });
    this.written.add(seen);
  }

  /** Binds the pod to the emptiest node that has its ports free. */
  private async schedule(pod: Pod): Promise<void> {
    const { name, namespace, uid } = pod.metadata;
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
      const body = { metadata: { name, namespace, uid }, target: { kind: 'Node', name: node } };
      await this.write(pod, { method: 'POST', path: pathOf(Pod, pod.metadata, 'binding'), body });
    } catch (error) {
      for (const port of ports) taken.delete(port);
      throw error;
    }
  }
}
