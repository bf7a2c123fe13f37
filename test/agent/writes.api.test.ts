import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { type Clock, pause, SECOND, systemClock } from '../../src/base/clock.js';
import { isConflict, KubeApiError, KubeClient, KubeUnreachableError } from '../../src/kube/index.js';
import { AGENT_ANNOTATIONS } from '../../src/resources/agent.js';
import { Node } from '../../src/resources/core/index.js';
import { GameServer, SYSTEM_NAMESPACE } from '../../src/resources/index.js';
import { freePort } from '../support/api-server.js';
import { officialSdk } from './support/clients.js';
import { expectEventually, useApiServer } from './support/cluster.js';
import { AFTER_TOUR, tourWithOfficialSdk } from './support/every-call.js';
import { addMinion, becomeReady, type Game, POD_IP } from './support/minion.js';

const cluster = useApiServer();
const ROOMS = '/v1beta1/counters/rooms';

async function oneGame(spec?: object, clock = systemClock) {
  const minion = await addMinion(cluster);
  minion.startAgent('one', { clock });
  return { ...minion, game: await minion.startGame(spec) };
}

let marks = 0;

/** Once this label is stored, so is everything that the game wrote before it. */
async function flush(game: Game) {
  const value = `m${++marks}`;
  await game.rest('PUT', '/metadata/label', { key: 'mark', value });
  await expectEventually(game.read, { metadata: { labels: { 'agones.dev/sdk-mark': value } } });
}

test("a game's very first call shows its address and ports, and Ready takes one write", async () => {
  const { game, line } = await oneGame();
  const podIp = { type: 'PodIP', address: POD_IP };
  const { status } = (await game.rest('GET', '/gameserver')).body;
  expect(status).toMatchObject({ address: '10.0.0.4', ports: [{ name: 'default', port: 7000 }] });
  expect(status.addresses).toContainEqual(podIp);
  await becomeReady(game);
  expect((await game.read()).status.addresses).toContainEqual(podIp);
  expect(line.patches).toBe(1);
});

test("every call of the official SDK is stored, in its own game's server and no other", async () => {
  const { game, startGame } = await oneGame();
  const neighbour = await startGame();
  const before = await neighbour.read();
  await tourWithOfficialSdk(await officialSdk(game.grpcPort));
  await expectEventually(game.read, AFTER_TOUR);
  expect(await neighbour.read()).toEqual(before);
  expect((await neighbour.rest('GET', '/gameserver')).body.object_meta.name).toBe(neighbour.ref.name);
});

test('a capacity of the largest int64, as a bare number, is stored and read back', async () => {
  const { game } = await oneGame();
  await game.rest('PATCH', ROOMS, '{"capacity": 9223372036854775807}');
  await flush(game);
  expect((await game.read()).status.counters?.rooms?.capacity).toBe(Number.MAX_SAFE_INTEGER);
  expect((await game.rest('GET', ROOMS)).body.capacity).toBe(String(Number.MAX_SAFE_INTEGER));
});

test('many changes are merged into few writes', async () => {
  const { game, line } = await oneGame({ health: { disabled: true }, counters: { rooms: {} } });
  const release = line.hold();
  for (let n = 0; n < 200; n++) await game.rest('PATCH', ROOMS, { countDiff: 1 });
  release();
  await expectEventually(game.read, { status: { counters: { rooms: { count: 200 } } } });
  expect(line.patches).toBe(2);
});

test.each([
  { queued: ['/reserve'], from: 'Ready' },
  { queued: ['/allocate', '/ready'], from: 'Ready' },
  { queued: ['/ready'], from: 'Allocated' },
])('$queued, still queued on a $from server, does not undo an allocation', async ({ queued, from }) => {
  const { game, line } = await oneGame();
  await becomeReady(game);
  if (from === 'Allocated') await game.allocate();
  line.deaf = true;
  const release = line.hold();
  for (const path of queued) await game.rest('POST', path);
  const { metadata } = await game.allocate();
  release();
  await flush(game);
  expect(await game.read()).toMatchObject({
    metadata: { annotations: { 'agones.dev/last-allocated': metadata.annotations!['agones.dev/last-allocated'] } },
    status: { state: 'Allocated' },
  });
});

test('a game that calls Ready after its match is Ready again, even if the watch never showed the match', async () => {
  // The agent gives its fresh read a second, which a loaded machine can miss.
  const patient: Clock = { ...systemClock, after: (ms, action) => systemClock.after(ms * 20, action) };
  const { game, line } = await oneGame(undefined, patient);
  await becomeReady(game);
  line.deaf = true;
  for (let match = 0; match < 3; match++) {
    await game.allocate();
    await becomeReady(game);
  }
});

test.each([
  { allocated: 'a minute before', agoMs: 60 * SECOND, state: 'Ready' },
  { allocated: 'just before', agoMs: 0, state: 'Allocated' },
])('a server allocated $allocated a Ready on a node that is cut off ends as $state', async ({ agoMs, state }) => {
  const { game, line } = await oneGame();
  await becomeReady(game);
  Object.assign(line, { deaf: true, readsFail: true });
  await game.allocate(agoMs);
  await game.rest('POST', '/ready');
  line.readsFail = false;
  await flush(game);
  expect(await game.state()).toBe(state);
});

test("allocations and the game race on one counter and one list, and nobody's update is lost", async () => {
  const { game } = await oneGame({ health: { disabled: true }, counters: { rooms: {} }, lists: { teams: {} } });
  const rounds = Array.from({ length: 40 }, (_, n) => n);
  async function allocator(n: number) {
    for (let tries = 0; tries < 100; tries++) {
      const server = await game.read();
      server.status.counters!.rooms!.count++;
      server.status.lists!.teams!.values.push(`allocated-${n}`);
      try {
        return await cluster.admin.replace(GameServer, server);
      } catch (error) {
        if (!isConflict(error)) throw error;
      }
    }
  }
  async function play(n: number) {
    await game.rest('PATCH', ROOMS, { countDiff: 1 });
    await game.rest('POST', '/v1beta1/lists/teams:addValue', { value: `joined-${n}` });
    // A change of state is written at once, which makes every round a race.
    await game.rest('POST', '/allocate');
  }
  for (const n of rounds) await Promise.all([allocator(n), play(n)]);
  await flush(game);
  const { counters, lists } = (await game.read()).status;
  expect(counters!.rooms!.count).toBe(80);
  expect(lists!.teams!.values.sort()).toEqual(rounds.flatMap((n) => [`allocated-${n}`, `joined-${n}`]).sort());
});

test('a write whose reply is lost counts once', async () => {
  const { game, line } = await oneGame();
  line.deaf = true;
  line.aroundPatch = async (send) => {
    const reply = await send();
    if (line.patches > 1) return reply;
    throw new KubeUnreachableError('the test', new Error('the reply was lost'));
  };
  await game.rest('PATCH', ROOMS, { countDiff: 3 });
  await flush(game);
  expect((await game.read()).status.counters!.rooms!.count).toBe(4);
});

test('a change that the API server refuses does not hold up the state', async () => {
  const { game, line } = await oneGame();
  let refuse!: (error: Error) => void;
  const refusal = new Promise<never>((_, reject) => (refuse = reject));
  let calls = 0;
  line.aroundPatch = (send) => (calls++ === 0 ? refusal : send());
  await game.rest('PUT', '/metadata/label', { key: 'map', value: 'dust' });
  await game.rest('POST', '/ready');
  refuse(new KubeApiError({ code: 422 }));
  await expect.poll(game.state).toBe('Ready');
  expect((await game.read()).metadata.labels).toBeUndefined();
});

test('20 games that call Shutdown and exit at once are all stored as Shutdown', async () => {
  const { game, startGame, line } = await oneGame();
  const games = [game, ...(await Promise.all(Array.from({ length: 19 }, () => startGame())))];
  const release = line.hold();
  await Promise.all(games.map(({ rest, plugin }) => rest('POST', '/shutdown').then(() => plugin('DEL'))));
  await expect.poll(() => game.rest('GET', '/gameserver').catch(String)).toContain('fetch failed');
  release();
  await expect.poll(() => Promise.all(games.map(({ state }) => state()))).toEqual(games.map(() => 'Shutdown'));
});

test('a game that stops its pings is stored as Unhealthy, with the reason', async () => {
  const { game } = await oneGame({ health: { initialDelaySeconds: 1, periodSeconds: 1, failureThreshold: 1 } });
  await expectEventually(game.read, { status: { state: 'Unhealthy', reason: 'MissedPings' } });
});

test('when the balancer closes the connections to a dead master, writes and watches go on through another', async () => {
  const minion = await addMinion(cluster);
  const connection = await cluster.connectionFor(SYSTEM_NAMESPACE, 'agent', minion.agentPod);
  const sockets: Socket[] = [];
  const balancer = createServer((socket) => {
    const master = connect(Number(new URL(connection.server).port), '127.0.0.1');
    socket.pipe(master).pipe(socket);
    sockets.push(...[socket, master].map((end) => end.on('error', () => undefined)));
  });
  onTestFinished(() => void balancer.close());
  const port = await freePort();
  await once(balancer.listen(port, '127.0.0.1'), 'listening');
  minion.startAgent('one', { api: new KubeClient({ ...connection, server: `https://127.0.0.1:${port}` }) });
  const [writer, reader] = await Promise.all([minion.startGame(), minion.startGame()]);

  const dead = sockets.splice(0).map((socket) => socket.unpipe());
  await Promise.all([writer.rest('POST', '/allocate'), reader.allocate()]);
  for (const socket of dead) socket.destroy();
  await expect.poll(writer.state).toBe('Allocated');
  await expectEventually(() => reader.rest('GET', '/gameserver'), { body: { status: { state: 'Allocated' } } });
});

test('through an outage of the API server a game is answered and stays healthy, and its writes are stored after', async () => {
  const { game } = await oneGame({ health: { initialDelaySeconds: 1, periodSeconds: 1, failureThreshold: 3 } });
  const pings = setInterval(() => void game.rest('POST', '/health').catch(() => undefined), 200);
  try {
    await becomeReady(game);
    await cluster.stopApiServer();
    await game.rest('POST', '/allocate');
    await game.rest('PUT', '/metadata/label', { key: 'map', value: 'dust' });
    await game.rest('PATCH', ROOMS, { countDiff: 2 });
    // Longer than the game's health may go unheard.
    await pause(systemClock, 5 * SECOND);
    expect((await game.rest('GET', ROOMS)).body.count).toBe('3');
    await cluster.startApiServer();
    await expectEventually(game.read, {
      metadata: { labels: { 'agones.dev/sdk-map': 'dust' } },
      status: { state: 'Allocated', counters: { rooms: { count: 3 } } },
    });
  } finally {
    clearInterval(pings);
  }
});

describe('the admission policies', () => {
  test('confine an agent to the SDK fields of the servers on its own node', async () => {
    const [mine, other] = [await addMinion(cluster), await addMinion(cluster)];
    const [own, foreign] = [await mine.scheduleGame(), await other.scheduleGame()];
    await own.patch({ metadata: { labels: { 'agones.dev/fleet': 'duels' } } });
    const write = (merge: object, { ref } = own, client = mine.client) => client.patch(GameServer, ref, { merge });
    const ready = { status: { state: 'Ready' } };
    const owner = { apiVersion: 'v1', kind: 'Pod', name: 'x', uid: 'x' };

    await write({ ...ready, metadata: { labels: { 'agones.dev/sdk-map': 'dust' } } });
    const ids = (value: string | null) => ({ metadata: { annotations: { 'kube-up.dev/served-requests': value } } });
    await own.patch(ids('theirs'));
    await expect(write(ids('mine'))).rejects.toThrow('an agent may');
    await write(ids(null));
    await expect(write(ready, foreign)).rejects.toThrow('on its own node');
    await expect(write({ status: { nodeName: mine.name } }, foreign)).rejects.toThrow('on its own node');
    await expect(write(ready, own, await cluster.clientFor(SYSTEM_NAMESPACE, 'agent'))).rejects.toThrow('own node');
    for (const merge of [
      { spec: { health: { disabled: false } } },
      { spec: { template: { spec: { hostPID: true } } } },
      { metadata: { ownerReferences: [owner] } },
      { metadata: { finalizers: null } },
      { metadata: { labels: { 'agones.dev/fleet': null } } },
      { metadata: { labels: { mode: 'ranked' } } },
      { metadata: { annotations: { 'agones.dev/dev-address': '10.0.0.9' } } },
      { status: { nodeName: other.name } },
      { status: { address: '10.0.0.9' } },
      { status: { addresses: [] } },
      { status: { ports: [{ port: 1 }] } },
    ]) {
      await expect(write(merge), JSON.stringify(merge)).rejects.toThrow('an agent may');
    }
    await expect(mine.client.delete(GameServer, own.ref)).rejects.toThrow('forbidden');
  });

  test('let it cordon its own node and change little else', async () => {
    const [mine, other] = [await addMinion(cluster), await addMinion(cluster)];
    const write = (merge: object, node = mine, subresource?: string) =>
      mine.client.patch(Node, { name: node.name }, { merge }, { subresource });

    await write({ spec: { unschedulable: true } });
    await expect(write({ spec: { unschedulable: true } }, other)).rejects.toThrow('only its own node');
    await expect(write({ status: { addresses: [] } }, other, 'status')).rejects.toThrow('only its own node');
    await expect(write({ metadata: { labels: { a: 'b' } } }, mine, 'status')).rejects.toThrow('may only cordon');
    for (const merge of [
      { spec: { unschedulable: false } },
      { spec: { taints: [] } },
      { metadata: { labels: { 'kube-up.dev/role': 'master' } } },
      { metadata: { annotations: { [AGENT_ANNOTATIONS.wanted]: 'mine' } } },
    ]) {
      await expect(write(merge), JSON.stringify(merge)).rejects.toThrow('may only cordon');
    }
  });
});
