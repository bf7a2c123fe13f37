import { execa } from 'execa';
import { once } from 'node:events';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { MINUTE, systemClock } from '../../../src/base/clock.js';
import { type KubeApi, KubeClient } from '../../../src/kube/index.js';
import { newJoinToken } from '../../../src/provision/boot/join-token.js';
import { drainOnce, startDraining, takeBack } from '../../../src/provision/cluster/drain.js';
import { offerJoinToken, withdrawJoinToken } from '../../../src/provision/cluster/join-tokens.js';
import { joinNodes } from '../../../src/provision/cluster/joining.js';
import type { WiredMachine } from '../../../src/provision/cluster/node-setup.js';
import {
  CertificateSigningRequest,
  hasCondition,
  Node,
  Pod,
  PodDisruptionBudget,
} from '../../../src/resources/core/index.js';
import { type ApiServer, startApiServer } from '../../support/api-server.js';
import { temporaryFile } from '../../support/temporary.js';

let server: ApiServer;

beforeAll(async () => {
  server = await startApiServer({ flags: ['--enable-bootstrap-token-auth'] });
  const binding = ['bootstrap', '--clusterrole=system:node-bootstrapper', '--group=system:bootstrappers'];
  await execa('kubectl', ['--kubeconfig', server.kubeconfig, 'create', 'clusterrolebinding', ...binding]);
});
afterAll(() => server.close());

const machine = (id: string): WiredMachine => ({
  id,
  role: 'minion',
  privateIp: '10.0.0.5',
  publicIp: '198.18.0.5',
  podCidr: '10.8.5.0/24',
  region: 'us-east-1',
  zone: 'us-east-1a',
  instanceType: 't3.medium',
});
const onePass = (...machines: WiredMachine[]) =>
  joinNodes(server.admin, machines, { clock: systemClock, withinMs: 0, needsAgent: false });

async function tokenHolder() {
  const token = newJoinToken();
  await offerJoinToken(server.admin, token, systemClock);
  const client = new KubeClient({ server: server.connection.server, ca: server.connection.ca, token });
  await expect.poll(() => client.list(CertificateSigningRequest)).toBeDefined();
  return { token, client };
}

async function askFor(client: KubeClient, name: string, subject: string) {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', await temporaryFile('')];
  const { stdout } = await execa('openssl', ['req', '-new', ...key, '-subj', subject]);
  const spec = {
    request: Buffer.from(stdout).toString('base64'),
    signerName: 'kubernetes.io/kube-apiserver-client-kubelet',
    usages: ['digital signature', 'client auth'],
  };
  await client.create(CertificateSigningRequest, { metadata: { name }, spec });
}

test('a token admits each launched instance once, and nobody else', async () => {
  const { client } = await tokenHolder();
  await askFor(client, 'launched', '/O=system:nodes/CN=system:node:i-launched');
  await askFor(client, 'stranger', '/O=system:nodes/CN=system:node:i-stranger');
  await askFor(client, 'other-group', '/O=system:nodes/O=other/CN=system:node:i-other');
  await onePass(machine('i-launched'), machine('i-other'));
  await askFor(client, 'second', '/O=system:nodes/CN=system:node:i-launched');
  const stragglers = await onePass(machine('i-launched'));

  const { items } = await server.admin.list(CertificateSigningRequest);
  expect(items.filter((one) => hasCondition(one, 'Approved')).map((one) => one.metadata.name)).toEqual(['launched']);
  expect(stragglers).toEqual([{ id: 'i-launched', state: 'has not joined', joined: false }]);
});

test('a withdrawn token no longer works', async () => {
  const { token, client } = await tokenHolder();
  await withdrawJoinToken(server.admin, token);
  await expect
    .poll(() => client.list(CertificateSigningRequest).catch((error: unknown) => error))
    .toMatchObject({ code: 401 });
});

test('a Node is set up once, and again only when its address changes', async () => {
  const ref = { name: 'i-new' };
  const taints = [{ key: 'node.cloudprovider.kubernetes.io/uninitialized', value: 'true', effect: 'NoSchedule' }];
  const status = { conditions: [{ type: 'Ready', status: 'True' }] };
  await server.admin.create(Node, { metadata: ref, spec: { taints }, status });
  await onePass(machine('i-new'));
  const node = await server.admin.get(Node, ref);
  expect(node.spec?.taints).not.toContainEqual(taints[0]);

  expect(await onePass(machine('i-new'))).toEqual([]);
  expect(await server.admin.get(Node, ref)).toEqual(node);

  await onePass({ ...machine('i-new'), publicIp: '198.18.0.99' });
  const { status: changed } = await server.admin.get(Node, ref);
  expect(changed?.addresses).toContainEqual({ type: 'ExternalIP', address: '198.18.0.99' });
});

/** The administrator's client, which registers these Nodes only once they have been missing from a list. */
function withLateNodes(names: string[], changes: Partial<KubeApi> = {}) {
  const { admin } = server;
  const status = { conditions: [{ type: 'Ready', status: 'True' }] };
  const counts = { nodeLists: 0 };
  const list: KubeApi['list'] = async (kind, options) => {
    const listing = await admin.list(kind, options);
    if (kind.kind === 'Node' && ++counts.nodeLists === 1) {
      for (const name of names) await admin.create(Node, { metadata: { name }, status });
    }
    return listing;
  };
  return { counts, api: Object.assign(Object.create(admin) as KubeApi, { list }, changes) };
}

test('the Nodes are listed once, however many looks their arrival takes', async () => {
  const names = ['i-first', 'i-second', 'i-third'];
  const { api, counts } = withLateNodes(names);
  const waiting = { clock: systemClock, withinMs: MINUTE, needsAgent: false };
  expect(await joinNodes(api, names.map(machine), waiting)).toEqual([]);
  expect(counts.nodeLists).toBe(1);
});

test('a watch that lags does not make a machine that has joined look as if it had not', async () => {
  const { api } = withLateNodes(['i-unseen'], { watch: async (_, { signal }) => void (await once(signal, 'abort')) });
  const late = await joinNodes(api, [machine('i-unseen')], { clock: systemClock, withinMs: 0, needsAgent: false });
  expect(late).toEqual([{ id: 'i-unseen', state: 'is being set up', joined: true }]);
});

test('a drain keeps to a disruption budget, says so, and can be taken back', async () => {
  const { admin } = server;
  const web = { name: 'web', namespace: 'default' };
  const labels = { app: 'web' };
  const ready = [{ type: 'Ready', status: 'True' }];
  await admin.create(Node, { metadata: { name: 'i-busy' }, status: { conditions: ready } });
  const spec = { nodeName: 'i-busy', containers: [{ name: 'web', image: 'web' }] };
  await admin.create(Pod, { metadata: { ...web, labels }, spec });
  await admin.patch(
    Pod,
    web,
    { merge: { status: { phase: 'Running', conditions: ready } } },
    { subresource: 'status' },
  );
  await admin.create(PodDisruptionBudget, {
    metadata: web,
    spec: { selector: { matchLabels: labels }, minAvailable: 1 },
  });

  await startDraining(admin, 'i-busy', systemClock);
  expect((await drainOnce(admin, 'i-busy')).waitingFor).toContain('disruption budget web');
  expect((await admin.get(Pod, web)).metadata.deletionTimestamp).toBeUndefined();

  await admin.delete(PodDisruptionBudget, web);
  await drainOnce(admin, 'i-busy');
  expect(await drainOnce(admin, 'i-busy')).toMatchObject({ state: 'waiting', waitingFor: '1 pod to stop (web)' });
  await admin.delete(Pod, web, { gracePeriodSeconds: 0 });
  expect((await drainOnce(admin, 'i-busy')).state).toBe('empty');

  await takeBack(admin, 'i-busy');
  expect((await drainOnce(admin, 'i-busy')).state).toBe('taken-back');
});
