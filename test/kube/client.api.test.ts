import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { SECOND, systemClock as clock } from '../../src/base/clock.js';
import { chunks } from '../../src/base/collections.js';
import {
  ifPresent,
  isAlreadyExists,
  isConflict,
  isForbidden,
  isUnreachable,
  KubeClient,
  Lease,
  readKubeconfig,
  WatchCache,
  whileLeader,
} from '../../src/kube/index.js';
import { ConfigMap, Node } from '../../src/resources/core/index.js';
import { type ApiServer, startApiServer } from '../support/api-server.js';

let server: ApiServer;
let api: KubeClient;
beforeAll(async () => {
  server = await startApiServer();
  api = new KubeClient(readKubeconfig(server.kubeconfig));
});
afterAll(() => server.close());

const namespace = 'default';
const create = (name: string, group = 'none') =>
  api.create(ConfigMap, { metadata: { namespace, name, labels: { group } } });
const names = (cache: WatchCache<ConfigMap>) => [...cache.values()].map(({ metadata }) => metadata.name).sort();

/** Stands between a client and the API server, and can swallow all traffic without closing anything. */
async function startLine() {
  const sockets: Socket[] = [];
  let dead = false;
  const listener = createServer((near) => {
    sockets.push(near.on('error', () => {}));
    if (dead) return;
    const far = connect(Number(new URL(server.connection.server).port), '127.0.0.1').on('error', () => {});
    sockets.push(far);
    near.pipe(far).pipe(near);
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const drop = () => sockets.splice(0).forEach((socket) => socket.destroy());
  onTestFinished(() => (drop(), void listener.close()));
  const { port } = listener.address() as AddressInfo;
  return {
    client: new KubeClient({ ...server.connection, server: `https://127.0.0.1:${port}` }),
    drop,
    cut: () => ((dead = true), sockets.forEach((socket) => socket.unpipe())),
    mend: () => (dead = false),
  };
}

async function follow(client: KubeClient, group: string, silenceMs?: number) {
  const errors: string[] = [];
  const onError = (error: unknown) => errors.push(String(error));
  const cache = new WatchCache(client, ConfigMap, { clock, labelSelector: `group=${group}`, silenceMs, onError });
  const stop = new AbortController();
  const running = cache.run(stop.signal);
  onTestFinished(() => (stop.abort(), running));
  await cache.synced();
  return { cache, errors };
}

test('writes that name a stale version are refused', async () => {
  const first = await create('versions');
  const { resourceVersion } = first.metadata;
  await expect(create('versions')).rejects.toSatisfy(isAlreadyExists);
  const second = await api.replace(ConfigMap, { ...first, data: { a: 'é🎮' } });
  expect(second.data).toEqual({ a: 'é🎮' });
  await expect(api.replace(ConfigMap, first)).rejects.toSatisfy(isConflict);
  const merge = { metadata: { resourceVersion }, data: { a: 'b' } };
  await expect(api.patch(ConfigMap, first.metadata, { merge })).rejects.toSatisfy(isConflict);
  await expect(api.delete(ConfigMap, first.metadata, { preconditions: first.metadata })).rejects.toSatisfy(isConflict);
  expect(await api.delete(ConfigMap, first.metadata, { preconditions: second.metadata })).toBeUndefined();
  expect(await ifPresent(api.get(ConfigMap, first.metadata))).toBeUndefined();
});

test('each kind of patch works, on subresources too', async () => {
  const { metadata } = await api.create(Node, { metadata: { name: 'node' } });
  for (const type of ['Ready', 'Other']) {
    const strategic = { status: { conditions: [{ type, status: 'True' }] } };
    await api.patch(Node, metadata, { strategic }, { subresource: 'status' });
  }
  const node = await api.patch(Node, metadata, { json: [{ op: 'add', path: '/spec/unschedulable', value: true }] });
  expect([node.spec?.unschedulable, node.status?.conditions?.length]).toEqual([true, 2]);
});

test('apply creates, a dry run does not, and warnings are passed on', async () => {
  const object = { metadata: { namespace, name: 'applied' }, data: { a: 'no' } };
  await api.apply(ConfigMap, object, { dryRun: true });
  expect(await ifPresent(api.get(ConfigMap, object.metadata))).toBeUndefined();
  const applied = await api.apply(ConfigMap, object);
  const warnings: string[] = [];
  await api.patch(ConfigMap, applied.metadata, { merge: { tpyo: 1 } }, { onWarning: (text) => warnings.push(text) });
  expect([applied.data, warnings]).toEqual([{ a: 'no' }, ['unknown field "tpyo"']]);
});

test('a list has every page', async () => {
  const wanted = Array.from({ length: 510 }, (_, n) => `page-${n}`);
  for (const some of chunks(wanted, 15)) await Promise.all(some.map((name) => create(name, 'paged')));
  const { items } = await api.list(ConfigMap, { namespace, labelSelector: 'group in (paged)' });
  expect([items.length, items[0]?.kind]).toEqual([510, 'ConfigMap']);
});

test('a token is a login, with only its own rights', async () => {
  const body = { metadata: { name: 'nobody' } };
  await api.request({ method: 'POST', path: '/api/v1/namespaces/default/serviceaccounts', body });
  await expect((await server.clientFor(namespace, 'nobody')).list(Node)).rejects.toSatisfy(isForbidden);
});

test('the cache shows a lingering delete, and the write that ends it', async () => {
  const { cache } = await follow(api, 'final');
  const metadata = { namespace, name: 'final', labels: { group: 'final' }, finalizers: ['kube-up.dev/test'] };
  const object = await cache.track(() => api.create(ConfigMap, { metadata }));
  await cache.trackDelete(object, () => api.delete(ConfigMap, metadata));
  expect(cache.get('default/final')?.metadata.deletionTimestamp).toBeDefined();
  await cache.track(() => api.patch(ConfigMap, metadata, { merge: { metadata: { finalizers: null } } }));
  expect(cache.size).toBe(0);
});

test('the lease is taken and given back', async () => {
  const ref = { namespace, name: 'leader' };
  const holder = async () => (await api.get(Lease, ref)).spec.holderIdentity;
  const options = { ...ref, api, clock, identity: 'me', signal: new AbortController().signal };
  await whileLeader(options, async () => expect(await holder()).toBe('me'));
  expect(await holder()).toBeUndefined();
});

test('a connection that falls silent loses nothing', async () => {
  const line = await startLine();
  const { cache, errors } = await follow(line.client, 'silent', 2 * SECOND);
  await create('before', 'silent');
  await expect.poll(() => names(cache)).toEqual(['before']);
  line.cut();
  await create('during', 'silent');
  line.mend();
  await expect.poll(() => names(cache)).toEqual(['before', 'during']);
  expect(errors[0]).toContain('was silent');
});

test('a watch that a restart has expired loses nothing', async () => {
  const line = await startLine();
  const { metadata } = await create('deleted', 'expired');
  const { cache } = await follow(line.client, 'expired');
  line.cut();
  await api.delete(ConfigMap, metadata);
  await create('added', 'expired');
  await server.stopApiServer();
  await expect(api.list(Node)).rejects.toSatisfy(isUnreachable);
  await server.startApiServer();
  line.mend();
  line.drop();
  await expect.poll(() => names(cache)).toEqual(['added']);
});
