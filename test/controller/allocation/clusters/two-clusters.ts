// Two clusters, each a real API server with a real controller. Each test has a namespace in both, and a line between.
import { expect, onTestFinished } from 'vitest';
import { issueRevocableCertificate } from '../../../../src/install/allocator-clients.js';
import { Namespace } from '../../../../src/resources/core/index.js';
import {
  ANNOTATIONS,
  type ConnectionInfo,
  GameServer,
  GameServerAllocation,
  GameServerAllocationPolicy as Policy,
  LABELS,
} from '../../../../src/resources/index.js';
import { freePort } from '../../../support/api-server.js';
import { GameCluster } from '../../../support/game-cluster.js';
import { Line } from '../../../support/line.js';
import type { Meddler } from '../../../support/meddling-api.js';
import { allocate, type Spec } from '../clients.js';
import { allowSecret, MULTI, storeSecret } from './fixtures.js';

export const [homePort, awayPort] = [await freePort(), await freePort()];
export const home = new GameCluster({ scheduler: false, settings: { allocatorPort: homePort } });
export const away = new GameCluster({ scheduler: false, settings: { allocatorPort: awayPort } });

/** Development servers, which are Ready with no pod. */
export async function addServers(cluster: GameCluster, namespace: string, ...names: string[]) {
  for (const name of names) {
    const annotations = { [ANNOTATIONS.devAddress]: '192.0.2.1' };
    const metadata = { namespace, name, annotations, labels: { [LABELS.fleet]: 'fleet', name } };
    const spec = {
      ports: [{ name: 'game', portPolicy: 'Static', hostPort: 7777, containerPort: 7777 }],
      counters: { rooms: { capacity: 4 } },
      lists: { guests: { capacity: 2 } },
      template: { spec: { containers: [{ name: 'game', image: 'game' }] } },
    };
    await cluster.admin.create(GameServer, { metadata, spec } as unknown as GameServer);
    const preview = { metadata: { namespace }, spec: { selectors: [{ matchLabels: { name } }] } };
    const stateOf = async () =>
      (await cluster.admin.create(GameServerAllocation, preview, { dryRun: true })).status?.state;
    await expect.poll(stateOf).toBe('Allocated');
  }
}

/** The namespace is NAME at home, and NAME-away in the other cluster. */
export async function pair(namespace: string) {
  const far = `${namespace}-away`;
  await home.admin.create(Namespace, { metadata: { name: namespace } });
  await away.admin.create(Namespace, { metadata: { name: far } });
  const policies: string[] = [];
  const statusOf = async (name = 'away') => {
    const { metadata, status } = await home.admin.get(Policy, { namespace, name });
    return status?.observedGeneration === metadata.generation ? status : undefined;
  };
  const reachable = (wanted: boolean, name?: string) =>
    expect.poll(() => statusOf(name)).toMatchObject({ reachable: wanted });
  async function policy(name: string, priority: number, weight: number, more: Partial<ConnectionInfo> = {}) {
    const spec = { priority, weight, connectionInfo: { clusterName: name, namespace, ...more } };
    await home.admin.apply(Policy, { metadata: { namespace, name, labels: { name } }, spec });
    policies.push(name);
    await expect.poll(() => statusOf(name)).toBeDefined();
  }
  const line = new Line();
  const port = await freePort();
  const open = () => line.carry({ host: '127.0.0.1', port }, { host: '127.0.0.1', port: awayPort });
  await open();
  onTestFinished(async () => {
    for (const name of new Set(policies)) await home.admin.delete(Policy, { namespace, name });
    line.close();
  });
  const secret = { namespace, name: 'away' };
  const connection = { namespace: far, secretName: secret.name, allocationEndpoints: [`127.0.0.1:${port}`] };
  const certify = async () => {
    const tls = await issueRevocableCertificate(away.admin, { name: namespace, namespace: far });
    await storeSecret(home.admin, secret, tls);
    return tls;
  };
  const taken = async (cluster: GameCluster, name: string) =>
    (await cluster.admin.list(GameServer, { namespace: name })).items.filter(
      ({ status }) => status.state === 'Allocated',
    );
  return {
    far,
    line,
    open,
    secret,
    connection,
    policy,
    statusOf,
    reachable,
    certify,
    link: async (priority: number, weight = 1, more: Partial<ConnectionInfo> = {}) => {
      await allowSecret(home.admin, secret);
      const tls = await certify();
      await policy('away', priority, weight, { ...connection, ...more });
      await reachable(true);
      return tls;
    },
    ask: (id?: string, spec: Spec = {}) => allocate(home.admin, namespace, { ...MULTI, ...spec }, id),
    allocated: async () =>
      [...(await taken(home, namespace)), ...(await taken(away, far))].map(({ metadata }) => metadata.name),
  };
}

/** Runs `after` once the other cluster has stored an allocation, and before it answers. */
export function afterAllocating(namespace: string, after: () => unknown) {
  const meddler: Meddler = async ({ method, path }, send) => {
    const reply = await send();
    if (method === 'PUT' && path.includes(`/${namespace}/gameservers/`) && reply.includes('"Allocated"')) {
      away.controllerApi.meddlers.delete(meddler);
      await after();
    }
    return reply;
  };
  away.controllerApi.meddlers.add(meddler);
}
