// The least that a controller could do to grow one fleet: our four writes for each server, with no cache, check or retry.
import { gamePod, statusPortsOf } from '../../../src/controller/servers/game-pod.js';
import { ownedBy } from '../../../src/controller/children.js';
import { SERVER_WRITE } from '../../../src/controller/writes.js';
import { HOUR } from '../../../src/base/clock.js';
import type { Kind, KubeObject } from '../../../src/base/kube-object.js';
import { KubeClient, readKubeconfig } from '../../../src/kube/index.js';
import { Node, Pod } from '../../../src/resources/core/index.js';
import {
  Fleet,
  GameServer,
  GameServerSet,
  gameServerSpec,
  LABELS,
  newGameServer,
} from '../../../src/resources/index.js';

const CREATES_AT_ONCE = 8;
const FIRST_PORT = 7000;

const api = new KubeClient(readKubeconfig(process.argv[2] ?? ''));
const { items: nodes } = await api.list(Node);
const servers = new Map<string, GameServer>();
const podAddresses = new Map<string, string>();
let set: GameServerSet;

/** The API server ends a watch that falls behind, so it is opened again. */
async function watch<T extends KubeObject>(kind: Kind<T>, react: (object: T) => Promise<unknown>): Promise<void> {
  const listing = await api.list(kind);
  for (const object of listing.items) void react(object);
  const options = { ...listing, timeoutSeconds: 3600, signal: AbortSignal.timeout(HOUR) };
  while (!options.signal.aborted) {
    await api.watch(kind, options, ({ type, object }) => {
      options.resourceVersion = object.metadata.resourceVersion ?? '';
      if (type !== 'BOOKMARK') void react(object);
    });
  }
}

async function create({ metadata, spec }: GameServerSet, n: number): Promise<void> {
  const name = `${metadata.name}-${n}`;
  const server = newGameServer({
    metadata: {
      name,
      namespace: metadata.namespace,
      labels: { ...metadata.labels, [LABELS.set]: metadata.name },
      ownerReferences: ownedBy(GameServerSet, set),
    },
    spec: gameServerSpec.parse(spec.template.spec),
  });
  server.spec.ports = server.spec.ports?.map((port) => ({ ...port, hostPort: FIRST_PORT + n }));
  server.status.state = 'Starting';
  const stored = await api.create(GameServer, server, SERVER_WRITE);
  servers.set(name, stored);
  void api.create(Pod, gamePod(stored, Array), SERVER_WRITE);
}

function update({ metadata }: GameServer, status: GameServer['status']): Promise<unknown> {
  const merge = { metadata: { resourceVersion: metadata.resourceVersion, managedFields: [{}] }, status };
  return api.patch(GameServer, metadata, { merge }, SERVER_WRITE);
}

async function onFleet(fleet: Fleet): Promise<void> {
  const { metadata, spec } = fleet;
  if (fleet.status?.readyReplicas) return;
  if (spec.replicas === 0) {
    const { name, namespace } = metadata;
    const draft = { metadata: { name, namespace, labels: { [LABELS.fleet]: name } }, spec };
    set = await api.create(GameServerSet, draft);
    return;
  }
  let next = 0;
  await Promise.all(
    Array.from({ length: CREATES_AT_ONCE }, async () => {
      while (next < spec.replicas) await create(set, next++);
    }),
  );
  const status = { readyReplicas: spec.replicas };
  await api.patch(Fleet, metadata, { merge: { status } }, { subresource: 'status' });
}

async function onPod({ metadata, spec: { nodeName }, status }: Pod): Promise<void> {
  podAddresses.set(metadata.name, status?.podIP ?? '');
  const server = servers.get(metadata.name);
  if (!server || !nodeName) return;
  servers.delete(metadata.name);
  const addresses = nodes.find((node) => node.metadata.name === nodeName)?.status?.addresses;
  const ports = statusPortsOf(server.spec.ports);
  await update(server, { state: 'Scheduled', nodeName, address: addresses?.[0]?.address, addresses, ports });
}

async function onServer(server: GameServer): Promise<void> {
  const { state, addresses = [] } = server.status;
  if (state !== 'RequestReady') return;
  const ofPod = { type: 'PodIP', address: podAddresses.get(server.metadata.name) ?? '' };
  await update(server, { state: 'Ready', addresses: [...addresses, ofPod] });
}

await Promise.all([watch(Fleet, onFleet), watch(Pod, onPod), watch(GameServer, onServer)]);
