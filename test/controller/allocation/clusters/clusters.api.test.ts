import { Code, ConnectError } from '@connectrpc/connect';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { createSecureServer } from 'node:http2';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createAuthority, issueCertificate } from '../../../../src/base/certificates.js';
import { DAY } from '../../../../src/base/clock.js';
import { type AllocationRequest, AllocationService } from '../../../../src/controller/allocation/allocation_pb.js';
import { Health, HealthCheckResponse_ServingStatus } from '../../../../src/controller/allocation/health_pb.js';
import { Requests } from '../../../../src/controller/allocation/requests_pb.js';
import { REST_PATH, SECOND_SERVER_HEADER } from '../../../../src/controller/allocation/service.js';
import { disconnector, listen } from '../../../../src/controller/serving/http.js';
import { OWN_WRITE } from '../../../../src/controller/writes.js';
import { issueMatchmakerCertificate } from '../../../../src/install/allocator-authority.js';
import {
  ALLOCATOR_CLIENTS,
  issueRevocableCertificate,
  revokeCertificate,
} from '../../../../src/install/allocator-clients.js';
import { KubeApiError } from '../../../../src/kube/index.js';
import { allocateFromFleet } from '../../../../src/operations/games/allocate.js';
import { ConfigMap } from '../../../../src/resources/core/index.js';
import {
  type AllocationStatus,
  ANNOTATIONS,
  GameServerAllocation,
  GameServerAllocationPolicy as Policy,
  secondServersIn,
} from '../../../../src/resources/index.js';
import { allocate, race } from '../clients.js';
import { allowSecret, clientOf, MULTI, storeSecret, type Tls } from './fixtures.js';
import { addServers, afterAllocating, away, awayPort, home, homePort, pair } from './two-clusters.js';

let matchmaker: Tls;

beforeAll(async () => {
  await Promise.all([home.start(), away.start()]);
  matchmaker = await issueMatchmakerCertificate(home.admin, { name: 'matchmaker' });
});
afterAll(() => Promise.all([home.close(), away.close()]));

const clusterOf = ({ metadata }: AllocationStatus) => metadata?.annotations?.[ANNOTATIONS.sourceCluster];
const briefly = (status: AllocationStatus) => [status.gameServerName, secondServersIn(status)];

test('requests go by priority, spill over whole, and keep their servers when the first cluster has room again', async () => {
  const { far, line, connection, policy, link, ask, allocated } = await pair('spill');
  await Promise.all([
    addServers(home, 'spill', 'h1'),
    addServers(away, far, 'a1', 'a2'),
    policy('home', 0, 1),
    link(1),
  ]);
  const connections = line.connections;
  expect(await ask('first')).toMatchObject({ gameServerName: 'h1', source: 'local' });
  const spilled = await ask('second', {
    preferred: [{ matchLabels: { name: 'a1' }, counters: { rooms: { minAvailable: 5 } } }],
    required: { matchLabels: { name: 'a2' }, lists: { guests: { maxAvailable: Number.MAX_SAFE_INTEGER } } },
    priorities: [{ type: 'List', key: 'guests', order: 'Descending' }],
    metadata: { labels: { mode: 'duel' } },
    counters: { rooms: { action: 'Increment', amount: 3 } },
    lists: { guests: { addValues: ['ann'], capacity: 1 } },
  });
  expect(spilled).toMatchObject({
    gameServerName: 'a2',
    source: connection.allocationEndpoints[0],
    address: '192.0.2.1',
    ports: [{ name: 'game', port: 7777 }],
    counters: { rooms: { count: 3, capacity: 4 } },
    lists: { guests: { values: ['ann'], capacity: 1 } },
    metadata: { labels: { mode: 'duel' }, annotations: { [ANNOTATIONS.sourceNamespace]: far } },
  });
  expect([clusterOf(spilled), secondServersIn(spilled)]).toEqual(['away', {}]);
  await addServers(home, 'spill', 'h2');
  expect(await ask('second')).toEqual(spilled);
  expect(line.connections).toBe(connections);
  const metrics = await (await home.http('/metrics')).text();
  expect(metrics).toContain('kube_up_cluster_tries_total{namespace="spill",cluster="home",status="UnAllocated"} 1');
  expect(metrics).toMatch(/kube_up_remote_endpoint_up\{namespace="spill",cluster="away".*\} 1/);
  expect(metrics).toMatch(/duration_seconds_count\{fleet_name="none".*is_multicluster="true",status="Allocated".*\} 2/);
  expect(metrics).not.toMatch(/kube_up_allocations_refused_total.* [1-9]/);

  await home.stopController();
  await home.startController();
  expect(await ask('second')).toEqual(spilled);
  await policy('away', 1, 0, connection);
  expect(await ask('second')).toEqual(spilled);
  expect(await allocated()).toEqual(['h1', 'a2']);
  expect((await ask()).gameServerName).toBe('h2');
  expect((await ask()).state).toBe('UnAllocated');
});

test('weights share requests out, and repeats that arrive at once by either way get one server', async () => {
  const { far, policy, link, ask, allocated } = await pair('shared');
  const names = (prefix: string) => Array.from({ length: 6 }, (_, n) => prefix + n);
  await Promise.all([addServers(home, 'shared', ...names('h')), addServers(away, far, ...names('a'))]);
  await Promise.all([policy('home', 1, 1), link(1, 1)]);
  const client = clientOf(AllocationService, homePort, matchmaker);
  const given = await race(6, 6, async (n) => {
    const metadata = { annotations: { [ANNOTATIONS.requestId]: `id-${n}` } };
    const overGrpc = () => client.allocate({ namespace: 'shared', ...MULTI, metadata });
    const replies = await Promise.all([ask(`id-${n}`), overGrpc(), ask(`id-${n}`), overGrpc()]);
    return [...new Set(replies.map(({ gameServerName }) => gameServerName))];
  });
  expect(given.flat().sort()).toEqual((await allocated()).sort());
  expect(given.flat()).toHaveLength(6);
  expect(new Set(given.flat().map((name) => name[0]))).toEqual(new Set('ha'));
  const only = (name: string) => ({ enabled: true, policySelector: { matchLabels: { name } } });
  for (const name of ['home', 'away']) {
    const { metadata } = await client.allocate({ namespace: 'shared', multiClusterSetting: only(name) });
    expect(metadata?.annotations[ANNOTATIONS.sourceCluster]).toBe(name);
  }
  await expect(ask(undefined, { multiClusterSetting: only('none') })).rejects.toMatchObject({
    code: 500,
    message: expect.stringContaining('no multi-cluster allocation policy'),
  });
  const dryRun = home.admin.create(
    GameServerAllocation,
    { metadata: { namespace: 'shared' }, spec: MULTI },
    { dryRun: true },
  );
  await expect(dryRun).rejects.toMatchObject({ code: 400 });
});

test.each(['silent', 'refusing'])(
  'a %s cluster is passed over and named, and is used again when it returns',
  async (how) => {
    const { far, line, open, policy, link, reachable, ask, allocated } = await pair(how);
    await Promise.all([
      addServers(home, how, 'h1', 'h2', 'h3'),
      addServers(away, far, 'a1', 'a2'),
      policy('home', 1, 1),
    ]);
    await link(0);
    expect(briefly(await ask('early'))).toEqual(['a1', {}]);
    if (how === 'silent') line.cut();
    else line.close();
    await reachable(false);
    // Had it been sent there, this reply would say so, and the line would deliver it late.
    expect(briefly(await ask())).toEqual(['h1', {}]);
    expect(briefly(await ask('early'))).toEqual(['h2', { away: 'NotAsked' }]);
    const fromCli = await allocateFromFleet(home.admin, { fleet: 'fleet', namespace: how, policies: {} });
    expect([fromCli.cluster, fromCli.secondServerPossible]).toEqual(['home', {}]);
    if (how === 'silent') line.mend();
    else await open();
    await reachable(true);
    expect(briefly(await ask('early'))).toEqual(['h2', { away: 'Found' }]);
    expect(await allocated()).toEqual(['h1', 'h2', 'h3', 'a1']);
    expect(await allocateFromFleet(home.admin, { fleet: `${how}/fleet`, policies: {} })).toMatchObject({
      gameServerName: 'a2',
      cluster: 'away',
      namespace: far,
    });
  },
);

test('a lost reply is owned up to by every way in, and holds up no other allocation', async () => {
  const { far, line, policy, link, reachable, ask } = await pair('lost');
  await Promise.all([addServers(home, 'lost', 'h1', 'h2'), addServers(away, far, 'a1'), policy('home', 1, 1), link(0)]);
  let meanwhile: Promise<string> | undefined;
  afterAllocating(far, () => {
    line.cut();
    meanwhile = allocate(home.admin, 'lost').then(({ gameServerName }) => gameServerName);
  });
  expect(briefly(await ask())).toEqual(['h2', { away: 'ReplyLost' }]);
  expect(await meanwhile).toBe('h1');
  await reachable(false);

  const warning = '{"away":"NotAsked"}';
  const asked = { namespace: 'lost', ...MULTI, metadata: { annotations: { [ANNOTATIONS.requestId]: 'id' } } };
  expect(await ask('id')).toMatchObject({
    state: 'UnAllocated',
    metadata: { annotations: { [ANNOTATIONS.secondServerPossible]: warning } },
  });
  const error = ConnectError.from(
    await clientOf(AllocationService, homePort, matchmaker)
      .allocate(asked)
      .catch((e: unknown) => e),
  );
  expect([error.code, error.metadata.get(SECOND_SERVER_HEADER)]).toEqual([Code.ResourceExhausted, warning]);
  await policy('home', 1, 0);
  const { ca, cert, key } = matchmaker;
  const outgoing = request({ port: homePort, path: REST_PATH, method: 'POST', agent: false, ca, cert, key });
  const [response] = (await once(outgoing.end(JSON.stringify(asked)), 'response')) as [IncomingMessage];
  expect([response.statusCode, response.headers[SECOND_SERVER_HEADER]]).toEqual([503, warning]);
  expect(await json(response)).toMatchObject({ message: expect.stringMatching(/may exist in: away$/) });
  await expect(ask('id')).rejects.toMatchObject({
    code: 500,
    causes: [{ reason: 'MultiClusterFailed' }, { reason: 'SecondServerPossible', message: warning }],
  });
  await expect(
    allocateFromFleet(home.admin, { fleet: 'fleet', namespace: 'lost', policies: {} }),
  ).rejects.toMatchObject({
    message: expect.stringMatching(/^No cluster gave a server. away: 127.0.0.1:\d+: no answer.*masters\.$/),
  });
});

test("a reply that is lost at one endpoint comes by the cluster's next, with the same server", async () => {
  const { far, line, connection, link, statusOf, ask, allocated } = await pair('next');
  await addServers(away, far, 'a1', 'a2');
  const second = `localhost:${awayPort}`;
  await link(0, 1, { allocationEndpoints: [...connection.allocationEndpoints, second] });
  await expect.poll(statusOf).toMatchObject({ endpoints: [{ reachable: true }, { reachable: true }] });
  afterAllocating(far, () => line.close());
  const status = await ask();
  expect([...briefly(status), status.source, await allocated()]).toEqual(['a1', {}, second, ['a1']]);
});

test('a cluster that passes its checks and is slow is passed over, until it has caught up', async () => {
  const { far, policy, link, statusOf, reachable, ask } = await pair('slow');
  await Promise.all([addServers(home, 'slow', 'h1', 'h2'), addServers(away, far, 'a1'), policy('home', 1, 1), link(0)]);
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  let calls = 0;
  // The first write fails and the rest hang, so that questions about ids wait for it too.
  away.controllerApi.meddlers.add(async ({ path }, send) => {
    if (!path.includes(`/${far}/gameservers/`)) return send();
    if (calls++ === 0) throw new KubeApiError({ code: 504 });
    return released.then(send);
  });
  expect(briefly(await ask())).toEqual(['h1', { away: 'ReplyLost' }]);
  expect(briefly(await ask('id'))).toEqual(['h2', { away: 'NotAsked' }]);
  await expect.poll(statusOf).toMatchObject({ message: 'it is too slow to answer' });
  release();
  await reachable(true);
});

test('a policy that got past admission harms only itself', async () => {
  const metadata = { namespace: 'default', name: 'broken' };
  const connectionInfo = { namespace: 'default', secretName: 'broken', allocationEndpoints: ['not a host'] };
  await Promise.all([storeSecret(home.admin, metadata, matchmaker), allowSecret(home.admin, metadata)]);
  await home.admin.create(Policy, { metadata, spec: { priority: 0, weight: 1, connectionInfo } }, OWN_WRITE);
  await expect
    .poll(async () => (await home.admin.get(Policy, metadata)).status?.message)
    .toBe('it has no valid endpoint');
});

test("an allocator like Agones's serves, is never sent a look-up or a second try, and is named as not asked", async () => {
  const { secret, policy, reachable, ask } = await pair('agones');
  const validity = { now: Date.now(), lifetimeMs: DAY };
  const authority = await createAuthority('agones', validity);
  const identity = (usage: 'client' | 'server') =>
    issueCertificate(authority, { ...validity, commonName: usage, usage, hosts: ['localhost', '127.0.0.1'] });
  const seen: AllocationRequest[] = [];
  let isInvalid = false;
  const handler = connectNodeAdapter({
    routes: (router) =>
      router
        .rpc(Health.method.check, () => Promise.reject(new ConnectError('unknown service', Code.NotFound)))
        .rpc(AllocationService.method.allocate, (asked) => {
          if (seen.push(asked) > 1) throw new ConnectError('etcd timed out', Code.Unknown);
          return { gameServerName: 'theirs', source: 'local' };
        }),
  });
  const tls = { ...(await identity('server')), ca: authority.cert, requestCert: true };
  const server = createSecureServer(tls, (incoming, outgoing) => {
    if (!incoming.url.endsWith('/Allocate') || !isInvalid) return handler(incoming, outgoing);
    const status = { 'content-type': 'application/grpc', 'grpc-status': '422', 'grpc-message': 'not%20valid' };
    incoming.resume().stream.respond({ ':status': 200, ...status }, { endStream: true });
  });
  const disconnect = disconnector(server);
  onTestFinished(() => void (server.close(), disconnect()));
  const port = await listen(server, 0, '127.0.0.1');
  await Promise.all([
    storeSecret(home.admin, secret, { ...(await identity('client')), ca: '' }),
    allowSecret(home.admin, secret),
  ]);
  await policy('away', 0, 1, {
    secretName: secret.name,
    allocationEndpoints: [`127.0.0.1:${port}`, `localhost:${port}`],
    serverCa: btoa(authority.cert),
  });
  await reachable(true);
  expect(briefly(await ask('id'))).toEqual(['theirs', { away: 'NotAsked' }]);
  expect(seen).toMatchObject([{ namespace: 'agones', metadata: { annotations: { [ANNOTATIONS.requestId]: 'id' } } }]);
  expect(seen[0]?.multiClusterSetting).toBeUndefined();
  await expect(ask()).rejects.toMatchObject({ causes: [{}, { message: '{"away":"ReplyLost"}' }] });
  expect(seen).toHaveLength(2);
  isInvalid = true;
  await expect(ask()).rejects.toMatchObject({ causes: [{ message: expect.stringMatching(/: not valid$/) }] });
});

test('a policy says what its Secret lacks, and works once that is mended', async () => {
  const { secret, connection, policy, statusOf, reachable, certify, ask } = await pair('secrets');
  const says = (text: string) => expect.poll(async () => (await statusOf())?.message).toContain(text);
  await storeSecret(home.admin, secret, { cert: 'no', key: 'no', ca: '' });
  await policy('away', 0, 1, connection);
  await expect(ask()).rejects.toThrow(
    'may not read the Secret secrets/away. Allow it with: kubectl -n secrets create role kube-up-controller:away',
  );
  await allowSecret(home.admin, secret);
  await says('must hold a certificate and its key');
  await certify();
  await reachable(true);
  expect((await ask()).state).toBe('UnAllocated');
  await revokeCertificate(away.admin, 'secrets');
  await says('may not trust the client certificate');
  await certify();
  await reachable(true);
});

test("a link's certificate is good for one namespace until it is revoked, which leaves other clients alone", async () => {
  const issue = (name: string) => issueRevocableCertificate(away.admin, { name, namespace: 'default' });
  const [revoked, kept] = [await issue('revoked'), await issue('kept')];
  await away.admin.patch(ConfigMap, ALLOCATOR_CLIENTS, { merge: { data: { garbled: 'no certificate' } } });
  const client = clientOf(AllocationService, awayPort, revoked);
  const codeOf = (call: Promise<unknown>) => call.catch((error: ConnectError) => error.metadata.get('grpc-status'));
  await expect.poll(() => codeOf(client.allocate({ namespace: 'default' }))).toBe(`${Code.ResourceExhausted}`);
  const denied = [
    client.allocate({ namespace: 'other' }),
    client.allocate({ namespace: 'default', ...MULTI }),
    clientOf(Requests, awayPort, revoked).find({ namespace: 'other', requestId: 'id' }),
  ];
  expect(await Promise.all(denied.map(codeOf))).toEqual(denied.map(() => `${Code.PermissionDenied}`));
  await expect.poll(() => clientOf(Health, awayPort, kept).check({})).toBeDefined();
  const watch = clientOf(Health, awayPort, kept).watch({})[Symbol.asyncIterator]();
  await watch.next();
  let isCutOff = false;
  watch.next().catch(() => (isCutOff = true));
  expect(await revokeCertificate(away.admin, 'revoked')).toBe(true);
  await expect.poll(() => codeOf(client.allocate({ namespace: 'default' }))).toBeNull();
  expect(await codeOf(clientOf(AllocationService, awayPort, revoked).allocate({ namespace: 'default' }))).toBeNull();
  expect([isCutOff, await revokeCertificate(away.admin, 'revoked')]).toEqual([false, false]);
});

test('gRPC health knows the server and its services', async () => {
  const health = clientOf(Health, homePort, matchmaker);
  for (const service of ['', AllocationService.typeName]) {
    expect((await health.check({ service })).status).toBe(HealthCheckResponse_ServingStatus.SERVING);
  }
  await expect(health.check({ service: 'other' })).rejects.toMatchObject({ code: Code.NotFound });
});
