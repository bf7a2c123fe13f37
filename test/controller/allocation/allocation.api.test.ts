import { execa } from 'execa';
import { once } from 'node:events';
import { connect } from 'node:http2';
import { expect, onTestFinished, test } from 'vitest';
import { issueCertificate } from '../../../src/base/certificates.js';
import { DAY, MINUTE } from '../../../src/base/clock.js';
import { ALLOCATION_API, APIService } from '../../../src/install/endpoints.js';
import { isConflict, isForbidden, KubeClient, KubeUnreachableError, pathOf } from '../../../src/kube/index.js';
import { allocateFromFleet } from '../../../src/operations/games/allocate.js';
import { Node, RoleBinding, ServiceAccount } from '../../../src/resources/core/index.js';
import { GameServer, GameServerAllocation } from '../../../src/resources/index.js';
import { HOST_ADDRESS } from '../../support/api-server.js';
import type { GameOptions } from '../../support/arena.js';
import { useGameCluster } from '../../support/game-cluster.js';
import type { Meddler } from '../../support/meddling-api.js';
import { allocate, race, type Spec } from './clients.js';

const cluster = useGameCluster();

/** Waits until the controller's own cache has seen all that went before. */
const offers = (namespace: string, spec: Spec = {}) =>
  expect.poll(async () => {
    const request = { metadata: { namespace }, spec };
    return (await cluster.admin.create(GameServerAllocation, request, { dryRun: true })).status?.state;
  });

async function readyFleet(name: string, replicas: number, game?: GameOptions, nodes = 1) {
  const arena = await cluster.arena(name, nodes);
  await arena.applyFleet(replicas, game);
  await expect.poll(() => arena.tally(), { timeout: 4 * MINUTE }).toEqual({ Ready: replicas });
  await offers(name).toBe('Allocated');
  return arena;
}

const stored = async (namespace: string) => (await cluster.admin.list(GameServer, { namespace })).items;
const matchesIn = async (namespace: string) =>
  (await stored(namespace)).filter(({ status }) => status.state === 'Allocated');

// This comes first, since it starts from a controller that has allocated nothing lately.
test('an allocation does not wait for the creates of a scale-up, which then go one at a time', async () => {
  const arena = await readyFleet('growing', 1);
  const held: (() => void)[] = [];
  const releaseAll = () => held.forEach((go) => go());
  const holdReplies: Meddler = async ({ method, path, body }, send) => {
    const reply = await send();
    if (method === 'POST' && path.endsWith('/growing/gameservers')) await new Promise<void>((go) => held.push(go));
    if (JSON.stringify(body ?? '').includes('last-allocated')) setImmediate(releaseAll);
    return reply;
  };
  cluster.controllerApi.meddlers.add(holdReplies);
  onTestFinished(async () => {
    await arena.scale(0);
    cluster.controllerApi.meddlers.delete(holdReplies);
    releaseAll();
  });
  await arena.scale(1000);
  await expect.poll(() => held.length).toBe(8);
  expect((await allocate(cluster.admin, 'growing')).state).toBe('Allocated');
  await expect.poll(() => held.length).toBeGreaterThan(8);
  expect(cluster.controllerApi.writesIn('growing', 'POST', 'gameservers')).toHaveLength(1 + 8 + 1);
});

test('kubectl creates an allocation, which is one write', async () => {
  const arena = await readyFleet('kubectl', 1, { counters: { rooms: { capacity: 3 } }, lists: { guests: {} } });
  const spec = {
    metadata: { labels: { mode: 'duel' }, annotations: { map: 'dunes' } },
    counters: { rooms: { action: 'Increment', amount: 2 }, absent: { capacity: 1 } },
    lists: { guests: { addValues: ['ann'] } },
  };
  const input = JSON.stringify({ apiVersion: 'allocation.agones.dev/v1', kind: 'GameServerAllocation', spec });
  const flags = ['--kubeconfig', cluster.server.kubeconfig, '--cache-dir', `${cluster.server.kubeconfig}.cache`];
  const writes = () => cluster.controllerApi.writesIn('kubectl', undefined, 'gameservers/').length;
  await expect.poll(async () => (await stored('kubectl'))[0]?.status.addresses).toHaveLength(3);
  const measured = async () => {
    const metrics = await (await cluster.http('/metrics')).text();
    return Number(/allocations_duration_seconds_count\{fleet_name="fleet".*\} (\d+)/.exec(metrics)?.[1] ?? 0);
  };
  const [before, measuredBefore] = [writes(), await measured()];
  const { stdout } = await execa('kubectl', [...flags, '-n', 'kubectl', 'create', '-o', 'json', '-f', '-'], { input });

  const [{ metadata, status }] = (await stored('kubectl')) as [GameServer];
  expect(status).toMatchObject({
    state: 'Allocated',
    counters: { rooms: { count: 2 } },
    lists: { guests: { values: ['ann'] } },
  });
  expect(metadata).toMatchObject(spec.metadata);
  const { ports, address, addresses, nodeName, counters, lists } = status;
  expect(JSON.parse(stdout)).toMatchObject({
    metadata: { name: metadata.name },
    status: { state: 'Allocated', gameServerName: metadata.name, source: 'local', metadata: spec.metadata },
  });
  expect(JSON.parse(stdout).status).toMatchObject({ ports, address, addresses, nodeName, counters, lists });
  expect(writes() - before).toBe(1);
  await expect.poll(() => arena.events()).toContainEqual(expect.objectContaining({ reason: 'UnknownKey' }));
  expect(await allocate(cluster.admin, 'kubectl')).toEqual({
    state: 'UnAllocated',
    gameServerName: '',
    source: 'local',
  });
  expect(await measured()).toBe(measuredBefore + 1);
});

test('a request that is not valid is refused with its field, and nothing can be listed', async () => {
  await expect(allocate(cluster.admin, 'default', { lists: 7 as never })).rejects.toMatchObject({
    code: 422,
    causes: [{ field: 'spec.lists' }],
  });
  await expect(cluster.admin.list(GameServerAllocation, { namespace: 'default' })).rejects.toMatchObject({ code: 405 });
});

test('only the API server may pass an allocation on, and only for those that RBAC allows', async () => {
  const { server, admin } = cluster;
  const { spec } = await admin.get(APIService, { name: ALLOCATION_API });
  const controller = {
    server: `https://${HOST_ADDRESS}:${spec?.service?.port}`,
    servername: 'kube-up-controller.kube-up-system.svc',
    ca: Buffer.from(spec?.caBundle ?? '', 'base64').toString(),
  };
  const as = (authority: typeof server.authority, commonName: string) =>
    issueCertificate(authority, { commonName, usage: 'client', now: Date.now(), lifetimeMs: DAY });
  const path = pathOf(GameServerAllocation, { namespace: 'default' });
  /** The status, which must be the same over HTTP/1.1 and HTTP/2. */
  async function outcomeAs(identity: object) {
    const status = await new KubeClient({ ...controller, ...identity }).text({ method: 'POST', path, body: {} }).then(
      () => 201,
      (error: { code: number }) => error.code,
    );
    const session = connect(controller.server, { ...controller, ...identity });
    onTestFinished(() => session.destroy());
    const [headers] = await once(session.request({ ':method': 'POST', ':path': path }).end('{}'), 'response');
    expect(headers[':status']).toBe(status);
    return status;
  }
  expect(await outcomeAs({})).toBe(401);
  expect(await outcomeAs(await as(server.authority, 'front-proxy-client'))).toBe(401);
  expect(await outcomeAs(await as(server.frontProxyAuthority, 'someone-else'))).toBe(401);
  expect(await outcomeAs(await as(server.frontProxyAuthority, 'front-proxy-client'))).toBe(201);
  const stranger = new KubeClient({ ...server.connection, ...(await as(server.authority, 'stranger')) });
  await expect(allocate(stranger, 'default')).rejects.toSatisfy(isForbidden);
});

test('a match on a cordoned, silent or deleted node takes no more players', async () => {
  const arena = await readyFleet('nodes', 1);
  const [name = ''] = arena.nodes;
  const again: Spec = { selectors: [{ gameServerState: 'Allocated' }] };
  await allocate(cluster.admin, 'nodes');
  for (const close of [
    (closed: boolean) => arena.cordon(name, closed),
    (closed: boolean) => cluster.standIns.setSilent(name, closed),
  ]) {
    await close(true);
    await offers('nodes', again).toBe('UnAllocated');
    expect((await allocate(cluster.admin, 'nodes', again)).state).toBe('UnAllocated');
    await close(false);
    await offers('nodes', again).toBe('Allocated');
  }
  await cluster.admin.delete(Node, { name });
  await offers('nodes', again).toBe('UnAllocated');
});

test('a lost reply, repeated with its id, gets the same server; a server that is Ready again starts afresh', async () => {
  const arena = await readyFleet('repeat', 3);
  const lost = await allocate(cluster.admin, 'repeat', {}, 'ticket');
  expect(await allocate(cluster.admin, 'repeat', {}, 'ticket')).toEqual(lost);
  await cluster.stopController();
  await cluster.startController();
  await offers('repeat').toBe('Allocated');
  const repeated = await allocateFromFleet(cluster.admin, { namespace: 'repeat', fleet: 'fleet', requestId: 'ticket' });
  expect(repeated.gameServerName).toBe(lost.gameServerName);
  const [match, ...others] = await matchesIn('repeat');
  expect(others).toEqual([]);

  await arena.setState(match!, 'Ready');
  await offers('repeat', { selectors: [{ gameServerState: 'Allocated' }] }).toBe('UnAllocated');
  expect((await allocate(cluster.admin, 'repeat')).gameServerName).toBe(lost.gameServerName);
  expect((await allocate(cluster.admin, 'repeat', {}, 'ticket')).gameServerName).not.toBe(lost.gameServerName);
});

test("when the API server's reply to the controller is lost, one server is taken", async () => {
  await readyFleet('lossy', 2);
  const loseOnce: Meddler = async ({ path, body }, send) => {
    const reply = await send();
    if (!path.includes('/lossy/') || !JSON.stringify(body ?? '').includes('last-allocated')) return reply;
    cluster.controllerApi.meddlers.delete(loseOnce);
    throw new KubeUnreachableError('api', 'lost');
  };
  cluster.controllerApi.meddlers.add(loseOnce);
  const { gameServerName } = await allocateFromFleet(cluster.admin, { namespace: 'lossy', fleet: 'fleet' });
  expect((await matchesIn('lossy')).map(({ metadata }) => metadata.name)).toEqual([gameServerName]);
  expect(cluster.controllerApi.meddlers.size).toBe(0);
});

test('in the API server, a request, the write that stores it, the lease and the creates each have another queue', async () => {
  await readyFleet('queues', 1);
  await cluster.admin.create(ServiceAccount, { metadata: { namespace: 'queues', name: 'matchmaker' } });
  await cluster.admin.create(RoleBinding, {
    metadata: { namespace: 'queues', name: 'matchmaker' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'queues', name: 'matchmaker' }],
  });
  const matchmaker = await cluster.server.clientFor('queues', 'matchmaker');
  await expect.poll(async () => (await allocate(matchmaker, 'queues')).state).toBe('Allocated');
  const metrics = await cluster.admin.text({ path: '/metrics' });
  const used = metrics.matchAll(
    /dispatched_requests_total\{flow_schema="(kube-up-.*|service-accounts)",priority_level="(.*)"\} [1-9]/g,
  );
  expect(Object.fromEntries(Array.from(used, ([, schema, level]) => [schema, level]))).toEqual({
    'kube-up-allocations': 'kube-up-allocations',
    'kube-up-allocation-writes': 'kube-up-allocation-writes',
    'kube-up-leases': 'leader-election',
    'service-accounts': 'workload-low',
  });
});

test("the API server keeps no record of field managers for a fleet's server, and keeps it for any other", async () => {
  const arena = await readyFleet('untracked', 1);
  await arena.createServer('single');
  await expect.poll(() => arena.tally()).toEqual({ Ready: 2 });
  const tracked = (await stored('untracked')).filter(({ metadata }) => 'managedFields' in metadata);
  expect(tracked.map(({ metadata }) => metadata.name)).toEqual(['single']);

  await expect.poll(async () => (await allocate(cluster.admin, 'untracked'), matchesIn('untracked'))).toHaveLength(2);
  const stillTracked = (await stored('untracked')).filter(({ metadata }) => 'managedFields' in metadata);
  expect(stillTracked).toMatchObject([{ metadata: { name: 'single' }, spec: tracked[0]!.spec }]);
});

test('allocating from a fleet that is missing or empty says which', async () => {
  await (await cluster.arena('empty', 0)).applyFleet(0);
  const from = (fleet: string) => allocateFromFleet(cluster.admin, { namespace: 'empty', fleet });
  await expect(from('feet')).rejects.toMatchObject({
    message: expect.stringContaining('no fleet named "feet"'),
    remedy: 'There are: empty/fleet.',
  });
  await expect(from('fleet')).rejects.toThrow('has no server to hand out (0 wanted, 0 Allocated, 0 Ready)');
});

test('racing list actions fill every seat once, and pass no capacity', async () => {
  await readyFleet('seats', 4, { lists: { seats: { capacity: 20 } } });
  const joining = (n: number): Spec => ({
    selectors: [{ gameServerState: 'Allocated', lists: { seats: { minAvailable: 1 } } }, {}],
    lists: { seats: { addValues: [`player-${n}`] } },
  });
  const replies = await race(50, 100, async (n) => ({
    n,
    ...(await allocate(cluster.admin, 'seats', joining(n), `id-${n}`)),
  }));
  const told = replies
    .filter(({ state }) => state === 'Allocated')
    .map(({ n, gameServerName }) => `${gameServerName} player-${n}`);
  const seated = (await stored('seats')).flatMap(({ metadata, status }) =>
    status.lists!.seats!.values.map((player) => `${metadata.name} ${player}`),
  );
  expect(told).toHaveLength(80);
  expect(seated.sort()).toEqual(told.sort());
});

test('racing counter actions lose no update while the game writes the same counter', async () => {
  const arena = await readyFleet('counter', 1, { counters: { rooms: { capacity: 300 } } });
  const ref = arena.servers()[0]!.metadata;
  const game = { playing: true, writes: 0 };
  onTestFinished(() => void (game.playing = false));
  async function play() {
    while (game.playing) {
      const { metadata, status } = await cluster.admin.get(GameServer, ref);
      const count = status.counters!.rooms!.count + 1;
      if (count > 300) return;
      const merge = {
        metadata: { resourceVersion: metadata.resourceVersion },
        status: { counters: { rooms: { count } } },
      };
      await cluster.admin.patch(GameServer, ref, { merge }).then(
        () => game.writes++,
        (error: unknown) => void expect(error).toSatisfy(isConflict),
      );
    }
  }
  const withRoom = { counters: { rooms: { minAvailable: 1 } } };
  const spec: Spec = {
    selectors: [{ gameServerState: 'Allocated', ...withRoom }, withRoom],
    counters: { rooms: { action: 'Increment', amount: 1 } },
  };
  const playing = play();
  await expect.poll(() => game.writes, { interval: 5 }).toBeGreaterThan(0);
  const states = await race(20, 320, async () => (await allocate(cluster.admin, 'counter', spec)).state);
  game.playing = false;
  await playing;
  const { status } = await cluster.admin.get(GameServer, ref);
  expect(states).not.toContain('Contention');
  expect([status.counters?.rooms?.count, states.filter((state) => state === 'Allocated').length + game.writes]).toEqual(
    [300, 300],
  );
});

test(
  '50 clients racing for 500 servers get one each, and none fails while one is free',
  { timeout: 5 * MINUTE },
  async () => {
    await readyFleet('race', 500, {}, 10);
    const replies = await race(50, 500, (n) =>
      allocate(cluster.admin, 'race', { scheduling: n % 5 ? 'Packed' : 'Distributed' }),
    );
    expect(replies.filter(({ state }) => state !== 'Allocated')).toEqual([]);
    expect(new Set(replies.map(({ gameServerName }) => gameServerName)).size).toBe(500);
    expect(await matchesIn('race')).toHaveLength(500);
    expect((await allocate(cluster.admin, 'race')).state).toBe('UnAllocated');
  },
);
