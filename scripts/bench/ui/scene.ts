// Writes a cluster's objects straight into an API server. No controller runs, since it would only compete for the cores.
import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import pRetry from 'p-retry';
import type { KubeObject, OwnerReference } from '../../../src/base/kube-object.js';
import type { KubeClient } from '../../../src/kube/index.js';
import { clusterInfoObject } from '../../../src/reports/cluster-info.js';
import { ConfigMap, Namespace, Node, Pod } from '../../../src/resources/core/index.js';
import {
  EndedServer,
  endedServerCrd,
  Fleet,
  GameServer,
  GameServerSet,
  type GameServerState,
  LABELS,
  RESOURCES,
  SYSTEM_NAMESPACE,
} from '../../../src/resources/index.js';
import type { Kubelet } from '../../../test/ui/kubelet.js';
import { templateOf } from '../fleet/testbed.js';

const namespace = 'default';
const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const WRITERS = 16;

function ownedBy({ apiVersion = '', kind = '', metadata: { name, uid = '' } }: KubeObject): OwnerReference[] {
  return [{ apiVersion, kind, name, uid, controller: true }];
}

export const inParallel = <T>(count: number, work: (n: number) => Promise<T>): Promise<T[]> =>
  pLimit(WRITERS).map(Array.from({ length: count }).keys(), work);

export class Scene {
  private nodesMade = 0;
  private serversMade = 0;
  private readonly portsUsed = new Map<Node, number>();

  constructor(
    private readonly api: KubeClient,
    private readonly kubelet: Kubelet,
  ) {}

  async install(name: string): Promise<void> {
    for (const body of [...RESOURCES.map((resource) => resource.crd()), endedServerCrd()]) {
      await this.api.request({ method: 'POST', path: CRDS, body });
    }
    await this.api.create(Namespace, { metadata: { name: SYSTEM_NAMESPACE } });
    const ports = { portRange: '7000-8000', portRanges: {}, reservedPorts: [] };
    await this.api.create(ConfigMap, clusterInfoObject({ name, region: 'eu-west-1', account: '', target: 'aws', ...ports }));
    await pRetry(() => this.api.list(EndedServer), { retries: 8, minTimeout: 100 });
  }

  addNode(role = 'minion'): Promise<Node> {
    const n = ++this.nodesMade;
    const labels = {
      [LABELS.nodeRole]: role,
      ...(role === 'minion' && { 'kube-up.dev/group': 'default' }),
      'node.kubernetes.io/instance-type': 'c7i.2xlarge',
      'topology.kubernetes.io/zone': `eu-west-1${'abc'[n % 3]}`,
    };
    const status = {
      allocatable: { cpu: '8', memory: '15Gi', pods: '250' },
      addresses: [{ type: 'ExternalIP', address: `198.18.${n >> 8}.${n & 255}` }, this.kubelet.address],
      daemonEndpoints: this.kubelet.daemonEndpoints,
      conditions: [{ type: 'Ready', status: 'True' }],
    };
    return this.api.create(Node, { metadata: { name: `i-0${scrambled(n, 16, 16)}`, labels }, status });
  }

  /** Returns its set. */
  async addFleet(name: string, replicas: number): Promise<GameServerSet> {
    const spec = { replicas, template: templateOf(`${name}:1`) } as Fleet['spec'];
    const fleet = await this.api.create(Fleet, { metadata: { namespace, name }, spec });
    const metadata = { namespace, name: `${name}-${scrambled(name, 5)}`, ownerReferences: ownedBy(fleet) };
    return this.api.create(GameServerSet, { metadata, spec });
  }

  async reportFleet(name: string, status: Partial<Fleet['status']>): Promise<void> {
    const conditions = [{ type: 'Ready', status: 'True' }];
    const merge = { status: { observedGeneration: 1, updatedReplicas: status?.replicas, conditions, ...status } };
    await this.api.patch(Fleet, { namespace, name }, { merge }, { subresource: 'status' });
  }

  nextName = (set: GameServerSet): string => `${set.metadata.name}-${scrambled(++this.serversMade, 7)}`;

  /** With its pod. */
  async addServer(set: GameServerSet, node: Node, state: GameServerState, name = this.nextName(set)): Promise<GameServer> {
    const port = 7000 + (this.portsUsed.get(node) ?? 0);
    this.portsUsed.set(node, port - 6999);
    const nodeName = node.metadata.name;
    const fleet = set.metadata.ownerReferences?.[0]?.name ?? '';
    const labels = { [LABELS.fleet]: fleet, [LABELS.set]: set.metadata.name };
    const server = await this.api.create(GameServer, {
      metadata: { namespace, name, labels, ownerReferences: ownedBy(set) },
      spec: set.spec.template.spec as GameServer['spec'],
      status: { state, nodeName, address: node.status?.addresses?.[0]?.address, ports: [{ name: 'default', port }] },
    });
    const game = {
      name: 'game',
      image: `${fleet}:1`,
      ports: [{ containerPort: 7654, hostPort: port, protocol: 'UDP' }],
      resources: { requests: { cpu: '125m', memory: '200Mi' } },
    };
    const metadata = { namespace, name, labels, ownerReferences: ownedBy(server) };
    await this.api.create(Pod, { metadata, spec: { nodeName, containers: [game] } });
    return server;
  }

  async setState({ metadata }: GameServer, state: GameServerState): Promise<void> {
    await this.api.patch(GameServer, metadata, { merge: { status: { state } } });
  }

  /** As the controller would record it. */
  async crash({ metadata, status }: GameServer, log = 'Segmentation fault'): Promise<void> {
    const { name, labels, creationTimestamp: createdAt = '' } = metadata;
    const cause = { outcome: 'failed', reason: 'GameExited', message: 'The game exited with code 139.', exitCode: 139 } as const;
    const place = { server: name, fleet: labels?.[LABELS.fleet], nodeName: status.nodeName, lastState: status.state };
    const spec = { ...place, ...cause, createdAt, endedAt: new Date().toISOString(), log };
    await this.api.create(EndedServer, { metadata: { namespace, name }, spec });
    await this.api.delete(GameServer, metadata);
    await this.api.delete(Pod, metadata, { gracePeriodSeconds: 0 });
  }
}

/** A name's ending that looks random, and is the same in every run. */
function scrambled(seed: string | number, length: number, radix = 36): string {
  return BigInt(`0x${createHash('sha256').update(`${seed}`).digest('hex')}`).toString(radix).slice(-length);
}
