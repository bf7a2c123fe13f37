import { execa } from 'execa';
import { describe, test } from 'vitest';
import { Fleet, GameServer, hasEnded, isReady } from '../../src/resources/index.js';
import { type Arena, imageOf, namesOf } from '../support/arena.js';
import { useGameCluster } from '../support/game-cluster.js';

const cluster = useGameCluster({ settings: { portRanges: { default: '7000-8000', few: '9000-9003' } } });

const steps = (maxSurge: number | string, maxUnavailable: number | string) => ({
  strategy: { rollingUpdate: { maxSurge, maxUnavailable } },
});
const readyIn = (arena: Arena) => arena.follow(() => arena.servers().filter(isReady).length);
const liveIn = (arena: Arena) => arena.follow(() => arena.servers().filter((server) => !hasEnded(server)).length);

/** A game that is not Ready until it is let go. */
function heldImage(image: string) {
  cluster.standIns.images.set(image, { isReady: () => false });
  return () => {
    cluster.standIns.images.delete(image);
    cluster.standIns.lookAgain();
  };
}

describe.concurrent('rollouts', () => {
  test('a fleet of one keeps its server until the new one is Ready', async ({ expect }) => {
    const arena = await cluster.arena('single');
    await arena.applyFleet(1, { image: 'v1' });
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Ready': 1 });
    const ready = readyIn(arena);
    const letGo = heldImage('single');
    await arena.applyFleet(1, { image: 'single' });
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Ready': 1, 'single Scheduled': 1 });
    letGo();
    await expect.poll(() => arena.versions()).toEqual({ 'single Ready': 1 });
    expect(ready.least).toBe(1);
  });

  test('a version that never gets Ready leaves the old one serving, and the old template recovers', async ({
    expect,
  }) => {
    const arena = await cluster.arena('stalled');
    await arena.applyFleet(8, { image: 'v1' });
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Ready': 8 });
    const [original] = await arena.sets();
    const ready = readyIn(arena);
    const waiting = { reason: 'ImagePullBackOff', message: 'no such image' };
    const containerStatuses = [
      { name: 'game', image: '', imageID: '', ready: false, restartCount: 0, state: { waiting } },
    ];
    cluster.standIns.images.set('missing', { status: () => ({ phase: 'Pending', containerStatuses }) });
    await arena.applyFleet(8, { image: 'missing' });
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Ready': 6, 'missing Scheduled': 4 });
    await expect
      .poll(() => arena.condition('Progressing'))
      .toMatchObject({
        status: 'False',
        reason: 'ImagePullFailed',
        message: '0 of 8 updated servers are up. Container game cannot start: no such image.',
      });

    await arena.applyFleet(8, { image: 'v1' });
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Ready': 8 });
    await expect
      .poll(async () => (await arena.sets()).map(({ metadata }) => metadata.uid))
      .toEqual([original!.metadata.uid]);
    expect(ready.least).toBe(6);
  });

  test('10 with 7 Allocated: 3 new Ready, no old Ready, and the matches intact and marked', async ({ expect }) => {
    const arena = await cluster.arena('seven');
    const overflow = { allocationOverflow: { labels: { outdated: 'yes' } } };
    await arena.applyFleet(10, { image: 'v1' }, overflow);
    await expect.poll(() => arena.tally()).toEqual({ Ready: 10 });
    const matches = await arena.allocate(7);
    await arena.applyFleet(10, { image: 'v2' }, overflow);
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Allocated': 7, 'v2 Ready': 3 });
    await expect
      .poll(() => namesOf(arena.servers().filter(({ metadata }) => metadata.labels?.outdated)))
      .toEqual(namesOf(matches));
    await expect.poll(() => arena.condition('Ready')).toMatchObject({ status: 'True' });
  });

  test('4, all Allocated: the fleet says why it waits, and each match that ends brings a new server', async ({
    expect,
  }) => {
    const arena = await cluster.arena('busy');
    await arena.applyFleet(4, { image: 'v1' });
    await expect.poll(() => arena.tally()).toEqual({ Ready: 4 });
    await arena.allocate(4);
    await arena.applyFleet(4, { image: 'v2' });
    await expect
      .poll(() => arena.condition('Progressing'))
      .toMatchObject({ status: 'False', reason: 'WaitingForMatches' });
    await expect.poll(async () => (await arena.sets()).map(({ spec }) => spec.replicas)).toEqual([0, 0]);
    for (const ended of [1, 2, 3]) {
      await arena.setState(arena.servers('Allocated')[0]!, 'Shutdown');
      await expect.poll(() => arena.versions()).toEqual({ 'v1 Allocated': 4 - ended, 'v2 Ready': ended });
    }
  });

  test('2: allocate 1, update, scale to 0, and only the match remains', async ({ expect }) => {
    const arena = await cluster.arena('pair');
    await arena.applyFleet(2, { image: 'v1' });
    await expect.poll(() => arena.tally()).toEqual({ Ready: 2 });
    await arena.allocate(1);
    await arena.applyFleet(2, { image: 'v2' });
    await arena.scale(0);
    await expect.poll(() => arena.condition('Ready')).toMatchObject({ status: 'True' });
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Allocated': 1 });
  });

  test('a second rollout during the first ends no match of either', async ({ expect }) => {
    const arena = await cluster.arena('twice');
    await arena.applyFleet(8, { image: 'v1' });
    await expect.poll(() => arena.tally()).toEqual({ Ready: 8 });
    await arena.allocate(1, () => true, 'Reserved');
    let first: string | undefined;
    cluster.standIns.images.set('halfway', { isReady: ({ metadata: { name } }) => (first ??= name) === name });
    await arena.applyFleet(8, { image: 'halfway' });
    await expect.poll(() => arena.versions()['halfway Ready']).toBe(1);
    await arena.allocate(1, (server) => imageOf(server) === 'halfway');
    await arena.applyFleet(8, { image: 'v3' });
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Reserved': 1, 'halfway Allocated': 1, 'v3 Ready': 6 });
  });

  test('a fleet larger than its cluster still rolls', async ({ expect }) => {
    const arena = await cluster.arena('crowded');
    const ports = [{ containerPort: 1, range: 'few' }];
    await arena.applyFleet(10, { image: 'v1', ports });
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Ready': 4, 'v1 PortAllocation': 6 });
    const ready = readyIn(arena);
    await arena.applyFleet(10, { image: 'v2', ports });
    await expect.poll(() => arena.versions()).toEqual({ 'v2 Ready': 4, 'v2 PortAllocation': 6 });
    expect(ready.least).toBe(3);
  });

  test('applied with no replicas, a fleet keeps its size and rolls one at a time', async ({ expect }) => {
    const arena = await cluster.arena('sizeless');
    await arena.applyFleet(5, { image: 'v1' }, steps(1, 0));
    await expect.poll(() => arena.tally()).toEqual({ Ready: 5 });
    const [ready, live] = [readyIn(arena), liveIn(arena)];
    expect((await arena.applyFleet(undefined, { image: 'v2' }, steps(1, 0))).spec.replicas).toBe(5);
    await expect.poll(() => arena.versions()).toEqual({ 'v2 Ready': 5 });
    expect([ready.least, live.most]).toEqual([5, 6]);
  });

  test('a Go client that reads a fleet and writes it back starts no rollout', async ({ expect }) => {
    const arena = await cluster.arena('padded');
    await arena.applyFleet(1, { counters: { rooms: {} } });
    await expect.poll(() => arena.condition('Ready')).toMatchObject({ status: 'True' });
    const { spec } = (await arena.fleet()).spec.template;
    const containers = [{ name: 'game', image: 'game', resources: {} }];
    const pod = { metadata: { creationTimestamp: null }, spec: { ...spec.template.spec, containers } };
    const counters = { rooms: { count: 0, capacity: 0, ...spec.counters!.rooms } };
    const template = { metadata: {}, spec: { ...spec, health: {}, sdkServer: {}, counters, template: pod } };
    const json = [
      { op: 'replace', path: '/spec', value: { replicas: 2, scheduling: '', strategy: {}, template } },
    ] as const;
    await cluster.admin.patch(Fleet, arena.ref('fleet'), { json });
    await expect.poll(() => arena.condition('Ready')).toMatchObject({ status: 'True' });
    expect(cluster.controllerApi.writesIn('padded', 'POST', 'gameserversets')).toHaveLength(1);
  });

  test('Recreate replaces every idle server at once', async ({ expect }) => {
    const arena = await cluster.arena('recreated');
    const strategy = { strategy: { type: 'Recreate' } };
    await arena.applyFleet(4, { image: 'v1' }, strategy);
    await expect.poll(() => arena.tally()).toEqual({ Ready: 4 });
    await arena.allocate(1);
    heldImage('recreated');
    await arena.applyFleet(4, { image: 'recreated' }, strategy);
    await expect.poll(() => arena.versions()).toEqual({ 'v1 Allocated': 1, 'recreated Scheduled': 3 });
  });
});

describe.concurrent('scaling', () => {
  test('room for 4, scaled to 20 and then to 3: the unplaced go first', async ({ expect }) => {
    const arena = await cluster.arena('narrow', 1, { pods: 4 });
    await arena.applyFleet(20);
    await expect
      .poll(() => arena.tally(({ status }) => status.reason ?? status.state))
      .toEqual({ Ready: 4, Unschedulable: 16 });
    await expect.poll(async () => (await arena.condition('Progressing'))?.message).toContain('Too many pods');
    const before = namesOf(arena.servers('Ready'));
    await arena.scale(3);
    await expect.poll(() => arena.tally()).toEqual({ Ready: 3 });
    expect(before).toEqual(expect.arrayContaining(namesOf(arena.servers())));
  });

  test.for(['Allocated', 'Reserved'] as const)(
    'a server that turns %s just before the write survives a scale-down',
    async (state, { expect }) => {
      const arena = await cluster.arena(state.toLowerCase());
      await arena.applyFleet(3);
      await expect.poll(() => arena.tally()).toEqual({ Ready: 3 });
      const lucky = arena.servers()[0]!;
      cluster.controllerApi.meddlers.add(async ({ method, path }, send) => {
        if (method !== 'GET' && path.endsWith(lucky.metadata.name)) await arena.setState(lucky, state);
        return send();
      });
      await arena.scale(0);
      await expect.poll(() => arena.condition('Ready')).toMatchObject({ status: 'True' });
      await expect.poll(() => arena.tally()).toEqual({ [state]: 1 });
    },
  );

  test("a template's annotations reach its servers, but not those that only we write", async ({ expect }) => {
    const arena = await cluster.arena('annotated');
    const annotations = { mode: 'duel', 'kube-up.dev/served-requests': 'old', 'agones.dev/last-allocated': 'old' };
    await arena.applyFleet(1, {}, { template: { metadata: { annotations }, spec: arena.game() } });
    await expect.poll(() => arena.tally()).toEqual({ Ready: 1 });
    const held = arena.servers()[0]!.metadata.annotations!;
    expect(Object.keys(annotations).filter((key) => key in held)).toEqual(['mode']);
  });

  test('the status sums counters, lists and players, and priorities order a scale-down', async ({ expect }) => {
    const arena = await cluster.arena('summed');
    const game = {
      counters: { rooms: { count: 1, capacity: 4 } },
      lists: { tags: { capacity: 3 } },
      players: { initialCapacity: 8 },
    };
    await arena.applyFleet(3, game);
    await expect.poll(() => arena.tally()).toEqual({ Ready: 3 });
    const [match] = await arena.allocate(1);
    const [full, empty] = arena.servers('Ready');
    const change = (server: GameServer, status: object) =>
      cluster.admin.patch(GameServer, server.metadata, { merge: { status } });
    await change(match!, { lists: { tags: { values: ['a', 'b'] } }, players: { count: 5 } });
    await change(full!, { counters: { rooms: { count: 4 } } });
    await expect
      .poll(async () => (await arena.fleet()).status)
      .toMatchObject({
        replicas: 3,
        readyReplicas: 2,
        allocatedReplicas: 1,
        counters: { rooms: { count: 6, capacity: 12, allocatedCount: 1, allocatedCapacity: 4 } },
        lists: { tags: { count: 2, capacity: 9, allocatedCount: 2, allocatedCapacity: 3 } },
        players: { count: 5, capacity: 24 },
      });

    const spec = { replicas: 2, priorities: [{ type: 'Counter', key: 'rooms', order: 'Descending' }] };
    await cluster.admin.patch(Fleet, arena.ref('fleet'), { merge: { spec } });
    await expect.poll(() => arena.server(empty!.metadata.name)).toBeUndefined();
    expect(namesOf(arena.servers('Ready'))).toEqual([full!.metadata.name]);
    expect(await arena.sets()).toHaveLength(1);
  });
});

// Alone, so that the others do not wait behind its work.
test('100 at 25% never has fewer than 75 Ready or more than 125 in all, and kubectl can wait for it', async ({
  expect,
}) => {
  const arena = await cluster.arena('hundred', 2);
  await arena.applyFleet(100, { image: 'v1' });
  await expect.poll(() => arena.versions(), { timeout: 120_000 }).toEqual({ 'v1 Ready': 100 });
  const [ready, live] = [readyIn(arena), liveIn(arena)];
  await arena.applyFleet(100, { image: 'v2' });
  const wait = ['wait', '--for=condition=Ready', 'fleet/fleet', '-n', 'hundred', '--timeout=150s'];
  await execa('kubectl', ['--kubeconfig', cluster.server.kubeconfig, ...wait]);
  expect((await arena.fleet()).status).toMatchObject({ readyReplicas: 100, updatedReplicas: 100 });
  await expect.poll(() => arena.versions()).toEqual({ 'v2 Ready': 100 });
  expect(ready.least).toBeGreaterThanOrEqual(75);
  expect(live.most).toBeLessThanOrEqual(125);
  await expect.poll(async () => (await arena.sets()).length).toBe(1);
}, 360_000);
