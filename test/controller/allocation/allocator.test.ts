import { expect, onTestFinished, test } from 'vitest';
import { SECOND } from '../../../src/base/clock.js';
import { Allocator, type Outcome } from '../../../src/controller/allocation/allocator.js';
import { NO_VERDICT } from '../../../src/controller/liveness/decide.js';
import { type KubeApi, KubeApiError, KubeUnreachableError, type Ref, WatchCache } from '../../../src/kube/index.js';
import { GameServer } from '../../../src/resources/index.js';
import { VirtualClock } from '../../support/virtual-clock.js';
import { node, request, server } from './fixtures.js';

type Fault = 'lose the request' | 'lose the reply' | 'hold the request up' | undefined;

/** An allocator whose watch never speaks, over a store that checks versions and can lose things. */
async function start(servers: GameServer[]) {
  let version = 0;
  const stored = new Map<string, GameServer>();
  const put = (object: GameServer) => {
    const metadata = { ...object.metadata, uid: object.metadata.name, resourceVersion: `${++version}` };
    stored.set(metadata.name, { ...object, metadata });
    return stored.get(metadata.name)!;
  };
  servers.forEach(put);
  const world = {
    faults: [] as Fault[],
    heldUp: [] as (() => Promise<unknown>)[],
    reads: 0,
    writes: 0,
    beforeWrite: () => {},
  };
  const found = ({ name }: Ref) => stored.get(name) ?? Promise.reject(new KubeApiError({ code: 404 }));
  const api: KubeApi = {
    list: async () => ({ items: [...stored.values()], resourceVersion: '' }),
    watch: () => new Promise(() => {}),
    get: async (_: unknown, ref: Ref) => (world.reads++, found(ref)),
    async replace(_: unknown, written: GameServer) {
      world.writes++;
      world.beforeWrite();
      const [fault, before] = [world.faults.shift(), await found(written.metadata)];
      if (fault === 'hold the request up') world.heldUp.push(() => api.replace(GameServer, written));
      if (fault && fault !== 'lose the reply') throw new KubeUnreachableError('api', fault);
      const { resourceVersion = before.metadata.resourceVersion, labels } = written.metadata;
      if (resourceVersion !== before.metadata.resourceVersion) throw new KubeApiError({ code: 409 });
      if (labels?.poison) throw new KubeApiError({ code: 422, message: 'poisoned' });
      const after = put(written);
      if (fault) throw new KubeUnreachableError('api', fault);
      return after;
    },
  } as unknown as KubeApi;

  const clock = new VirtualClock();
  const nodes = new Map([['one', node('one')]]);
  async function restart() {
    const [cache, stop] = [new WatchCache(api, GameServer, { clock }), new AbortController()];
    onTestFinished(() => stop.abort());
    void cache.run(stop.signal);
    await cache.synced();
    const allocator = new Allocator({
      api,
      clock,
      servers: cache,
      nodes,
      liveness: { verdict: NO_VERDICT },
      portFaultOf: () => undefined,
    });
    const nameOf = (outcome: Outcome) => (outcome.state === 'Allocated' ? outcome.server.metadata.name : outcome.state);
    return async (...requests: ReturnType<typeof request>[]) => {
      const outcomes = requests.map((each) =>
        allocator.allocate('default', each).then(nameOf, (error: Error) => error.name),
      );
      await clock.advance(SECOND);
      return Promise.all(outcomes);
    };
  }
  const matches = () => [...stored.values()].filter(({ status }) => status.state === 'Allocated').length;
  return { world, clock, stored, put, nodes, matches, restart, allocate: await restart() };
}

const times = <T>(count: number, item: T) => Array.from({ length: count }, () => item);
const withRooms = (name: string, capacity: number) => server(name, { counters: { rooms: { count: 0, capacity } } });
const joining = {
  selectors: [{ gameServerState: 'Allocated' as const, counters: { rooms: { minAvailable: 1 } } }, {}],
  counters: { rooms: { action: 'Increment' as const, amount: 1 } },
};

test('requests side by side take different servers, with one write each', async () => {
  const { allocate, world } = await start([server('a'), server('b')]);
  expect(await allocate(...times(3, request()))).toEqual(['a', 'b', 'UnAllocated']);
  expect(world.writes).toBe(2);
});

test('requests for one server share its next write, and spill over when it is full', async () => {
  const { allocate, world, stored } = await start([withRooms('a', 5), withRooms('b', 5)]);
  expect((await allocate(...times(6, request(joining)))).join('')).toBe('aaaaab');
  expect([world.writes, stored.get('a')?.status.counters?.rooms?.count]).toEqual([3, 5]);
});

test('a server that changed or went behind our back is not handed out', async () => {
  const { allocate, stored, put } = await start([server('a'), server('b'), server('c')]);
  put(server('a', { state: 'Shutdown' }));
  stored.delete('b');
  expect(await allocate(request())).toEqual(['c']);
});

test('a node cordoned while a request waits in line does not get it', async () => {
  const { allocate, world, nodes } = await start([withRooms('a', 5)]);
  world.beforeWrite = () => queueMicrotask(() => nodes.set('one', node('one', { unschedulable: true })));
  expect(await allocate(...times(2, request(joining)))).toEqual(['a', 'UnAllocated']);
});

test('losing every time is Contention', async () => {
  const { allocate, world, put } = await start([server('a')]);
  world.beforeWrite = () => put(server('a'));
  expect(await allocate(request())).toEqual(['Contention']);
});

test('a refused request does not fail those that shared its write', async () => {
  const { allocate } = await start([withRooms('a', 5)]);
  const poisoned = request({ ...joining, metadata: { labels: { poison: 'yes' } } });
  expect(await allocate(request(joining), poisoned, request(joining))).toEqual(['a', 'KubeApiError', 'a']);
});

test.each<Fault>(['lose the request', 'lose the reply'])(
  'if we %s of a write, one server is taken, once',
  async (fault) => {
    const { allocate, world, stored, matches } = await start([withRooms('a', 5), withRooms('b', 5)]);
    world.faults = [fault];
    expect(await allocate(request(joining))).toEqual(['a']);
    expect([matches(), stored.get('a')?.status.counters?.rooms?.count]).toEqual([1, 1]);
  },
);

test('a repeated id gets the same server: side by side, later, and after a restart', async () => {
  const { allocate, restart, matches } = await start([server('a'), server('b'), server('c')]);
  const [first, second] = [request({}, 'first'), request({}, 'second')];
  expect(await allocate(first, first, second)).toEqual(['a', 'a', 'b']);
  expect(await allocate(first)).toEqual(['a']);
  expect(await (await restart())(second, first)).toEqual(['b', 'a']);
  expect(matches()).toBe(2);
});

test('a repeated id finds a write that was stored though it seemed to fail', async () => {
  const { allocate, world, matches } = await start([server('a'), server('b')]);
  const anywhere = request({ selectors: [{}] }, 'id');
  world.faults = ['lose the reply', 'lose the request', 'lose the request'];
  expect(await allocate(anywhere)).toEqual(['KubeUnreachableError']);
  world.writes = 0;
  expect(await allocate(anywhere)).toEqual(['a']);
  expect([matches(), world.writes]).toEqual([1, 0]);
});

test('a write that lands after its request was repeated takes no second server', async () => {
  const { allocate, world, matches } = await start([
    server('a', {}, { labels: { first: 'yes' } }),
    server('b', {}, { labels: { first: 'no' } }),
  ]);
  const asking = (first: string) => request({ selectors: [{ matchLabels: { first } }] }, 'id');
  world.faults = times<Fault>(3, 'hold the request up');
  expect(await allocate(asking('yes'))).toEqual(['KubeUnreachableError']);
  expect(await allocate(asking('no'))).toEqual(['b']);
  await Promise.allSettled(world.heldUp.map((land) => land()));
  expect(matches()).toBe(1);
});

test("another's allocation in the same millisecond is not taken for our own lost write", async () => {
  const { allocate, world, put, clock } = await start([server('a'), server('b')]);
  const annotations = { 'agones.dev/last-allocated': new Date(clock.now()).toISOString() };
  world.faults = ['lose the request'];
  world.beforeWrite = () => put(server('a', { state: 'Allocated' }, { annotations }));
  expect(await allocate(request())).toEqual(['b']);
});

test('the doubt about a write ends with its server', async () => {
  const { allocate, world, stored } = await start([server('a'), server('b'), server('c')]);
  world.faults = times<Fault>(3, 'lose the request');
  expect(await allocate(request())).toEqual(['KubeUnreachableError']);
  stored.delete('a');
  expect(await allocate(request())).toEqual(['b']);
  world.reads = 0;
  expect([await allocate(request({}, 'id')), world.reads]).toEqual([['c'], 0]);
});
