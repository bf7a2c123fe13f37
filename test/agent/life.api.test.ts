import { readdir } from 'node:fs/promises';
import { describe, expect, test, vi } from 'vitest';
import { type ListenInPod, listenInPod } from '../../src/agent/pods/pod-network.js';
import { AGENT_ANNOTATIONS } from '../../src/resources/agent.js';
import { Node } from '../../src/resources/core/index.js';
import { GameServer, isFinished } from '../../src/resources/index.js';
import { officialSdk, restWatch } from './support/clients.js';
import { expectEventually, useApiServer } from './support/cluster.js';
import { addMinion, answers, becomeReady, type Game, runPlugin, spedUp } from './support/minion.js';

const cluster = useApiServer();

const whyRetiring = async ({ read }: Game) => (await read()).metadata.annotations![AGENT_ANNOTATIONS.retire];
const retiring = async (game: Game) => (await whyRetiring(game)) !== undefined;

async function servedMinion() {
  const minion = await addMinion(cluster);
  const agent = minion.startAgent('old', { clock: spedUp(3) });
  await expect.poll(minion.serving).toBe('bundle-old');
  async function upgrade() {
    await minion.want('new');
    const successor = minion.startAgent('new', { clock: spedUp(3) });
    await expect.poll(minion.serving).toBe('bundle-new');
    return successor;
  }
  return { ...minion, agent, upgrade };
}

describe('the CNI plugin', () => {
  test('passes any other pod through with no agent, and always lets a pod go', async () => {
    const { folder } = await addMinion(cluster);
    const pod = { name: 'dns', namespace: 'kube-system', uid: '1' };
    expect(await runPlugin(folder, 'ADD', pod)).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('ips') });
    expect(await runPlugin(folder, 'DEL', pod)).toMatchObject({ exitCode: 0, stdout: '' });
    expect(await readdir(folder)).toEqual([]);
  });

  test('fails a game at its deadline when there is no agent, and leaves no record', async () => {
    const { folder, scheduleGame } = await addMinion(cluster);
    const { exitCode, stdout } = await (await scheduleGame()).plugin('ADD', { KUBE_UP_AGENT_WAIT: '0' });
    expect([exitCode, JSON.parse(stdout)]).toMatchObject([1, { code: 11, msg: expect.stringContaining('agent') }]);
    expect(await readdir(`${folder}/pods`)).toEqual([]);
  });

  test('holds a game until the agent has started and its server has an address', async () => {
    const minion = await addMinion(cluster);
    const game = await minion.scheduleGame(undefined, '');
    const added = vi.fn();
    const adding = game.plugin('ADD').then(added);
    minion.startAgent();
    await expect.poll(async () => (await game.rest('POST', '/health')).status).toBe(200);
    expect(added).not.toHaveBeenCalled();
    await game.patch({ status: { nodeName: minion.name } });
    await adding;
    expect(added.mock.lastCall).toMatchObject([{ exitCode: 0 }]);
  });

  test("gives no pod a server that is not its own, and passes on the agent's reason", async () => {
    const minion = await addMinion(cluster);
    minion.startAgent('one', { clock: spedUp(10) });
    await expect.poll(minion.serving).toBeDefined();
    const { ref, grpcPort, httpPort } = await minion.scheduleGame();
    const annotations = { 'kube-up.dev/sdk-ports': `${grpcPort},${httpPort}`, 'kube-up.dev/game-server-uid': 'other' };
    const { stdout } = await runPlugin(minion.folder, 'ADD', { ...ref, annotations }, { KUBE_UP_AGENT_WAIT: '0' });
    expect(JSON.parse(stdout).details).toContain(`does not see the GameServer default/${ref.name}`);
  });
});

test('on an upgrade the old agent keeps its games, marks them for replacement, and leaves after the last', async () => {
  const minion = await servedMinion();
  const match = await minion.startGame();
  const [sdk, broken, left] = [await officialSdk(match.grpcPort), vi.fn(), vi.fn()];
  await sdk('watchGameServer', () => undefined, broken);
  void minion.agent.outcome.then(left);

  await minion.upgrade();
  const newer = await becomeReady(await minion.startGame());
  await expect.poll(() => retiring(match)).toBe(true);
  await sdk('allocate');
  await expect.poll(match.state).toBe('Allocated');
  expect([await retiring(newer), broken.mock.calls, left.mock.calls]).toEqual([false, [], []]);

  await match.plugin('DEL');
  expect(await minion.agent.outcome).toBe('replaced');
  await answers(newer);
});

test('on a rollback the old agent takes new pods again, and keeps its servers', async () => {
  const minion = await servedMinion();
  const game = await minion.startGame();
  const successor = await minion.upgrade();
  await expect.poll(() => retiring(game)).toBe(true);
  await minion.want('old');
  expect(await successor.outcome).toBe('replaced');
  await expect.poll(() => retiring(game)).toBe(false);
  await expect.poll(minion.serving).toBe('bundle-old');
});

test('the new agent adopts the games of an old one that dies, and has them replaced once idle', async () => {
  const minion = await servedMinion();
  const game = await minion.startGame();
  await minion.upgrade();
  await expect.poll(() => retiring(game)).toBe(true);
  await minion.agent.stop();
  await answers(game);
  await expect.poll(() => whyRetiring(game)).toBe('AgentRestarted');
});

test('the old agent stands in for a new one that stays down', async () => {
  const minion = await addMinion(cluster);
  minion.startAgent('old', { clock: spedUp(10) });
  await minion.startGame();
  await minion.want('new');
  const successor = minion.startAgent('new');
  await expect.poll(minion.serving).toBe('bundle-new');
  await successor.stop();
  await becomeReady(await minion.startGame());
  await expect.poll(minion.serving).toBe('bundle-old');
});

test('a restarted agent reopens its sockets, forgets pods that went, and still ends a reservation', async () => {
  const minion = await servedMinion();
  const [game, gone] = await Promise.all([minion.startGame(), minion.startGame()]);
  await minion.agent.stop();
  await game.patch({ status: { state: 'Reserved', reservedUntil: new Date(Date.now() + 1000).toISOString() } });
  expect(await gone.plugin('DEL')).toMatchObject({ exitCode: 0 });
  minion.startAgent('old');
  await answers(game);
  await expect.poll(game.state).toBe('Ready');
  await expect(gone.rest('GET', '/gameserver')).rejects.toThrow('fetch failed');
  await expect.poll(() => readdir(`${minion.folder}/claims`)).toHaveLength(1);
});

test('the public address is on the Node before the agent takes pods', async () => {
  const minion = await addMinion(cluster);
  const internal = { type: 'InternalIP', address: '10.0.0.4' };
  const merge = { status: { addresses: [internal, { type: 'ExternalIP', address: '198.18.0.1' }] } };
  await cluster.admin.patch(Node, minion, { merge }, { subresource: 'status' });
  const readMachineFacts = vi.fn().mockRejectedValue(new Error('the metadata service is down'));
  minion.startAgent('one', { clock: spedUp(10), readMachineFacts });
  await expect.poll(() => readMachineFacts.mock.calls.length).toBeGreaterThan(2);
  expect(await minion.serving()).toBeUndefined();
  readMachineFacts.mockResolvedValue({ publicAddress: '198.18.0.2' });
  await expect.poll(minion.serving).toBe('bundle-one');
  expect((await minion.node()).status!.addresses).toEqual([internal, { type: 'ExternalIP', address: '198.18.0.2' }]);
});

test('a spot notice cordons the node and reaches its games', async () => {
  const minion = await servedMinion();
  const { events } = await restWatch((await minion.startGame()).httpPort);
  minion.facts.interruptionAt = '2027-01-01T00:02:00Z';
  const annotations = { [AGENT_ANNOTATIONS.spotInterruption]: '2027-01-01T00:02:00Z' };
  await expectEventually(minion.node, { metadata: { annotations }, spec: { unschedulable: true } });
  await expect.poll(() => events.at(-1)?.result.object_meta).toMatchObject({ annotations });
});

test('on a node that is not Ready, each agent gives its word for its ended servers that hold no match', async () => {
  const minion = await servedMinion();
  const [ofOldAgent, playing] = await Promise.all([minion.startGame(), minion.startGame()]);
  await minion.upgrade();
  const [neverCalled, alive, unstarted] = await Promise.all([
    minion.startGame(),
    minion.startGame(),
    minion.scheduleGame(),
  ]);
  await playing.rest('POST', '/allocate');
  await expect.poll(playing.state).toBe('Allocated');
  const games = [ofOldAgent, neverCalled, unstarted, playing, alive];
  const words = () => Promise.all(games.map(async ({ read }) => isFinished(await read())));
  for (const game of [ofOldAgent, neverCalled, unstarted])
    await game.patch({ status: { state: 'Unhealthy', reason: 'NodeNotReady' } });
  await playing.patch({ status: { state: 'Unhealthy', reason: 'NodeLost' } });
  // A rollback takes both agents several looks, in which they could have spoken.
  await minion.want('old');
  await expect.poll(() => retiring(alive)).toBe(true);
  expect(await words()).toEqual([false, false, false, false, false]);

  const merge = { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } };
  await cluster.admin.patch(Node, minion, { merge }, { subresource: 'status' });
  await expect.poll(words).toEqual([true, true, true, false, false]);
  expect(await ofOldAgent.rest('POST', '/allocate')).toMatchObject({ status: 400, body: { code: 9 } });
  await playing.rest('POST', '/shutdown');
  await expect.poll(words).toEqual([true, true, true, true, false]);
  const takeBack = { merge: { metadata: { annotations: { [AGENT_ANNOTATIONS.finished]: null } } } };
  await expect(minion.client.patch(GameServer, playing.ref, takeBack)).rejects.toThrow('an agent may');
});

test('a restarted agent gives no word for a game until that game has spoken', async () => {
  const minion = await servedMinion();
  const [quiet, spoken] = await Promise.all([minion.startGame(), minion.startGame()]);
  await minion.agent.stop();
  for (const game of [quiet, spoken]) await game.patch({ status: { state: 'Unhealthy', reason: 'NodeNotReady' } });
  await cluster.admin.patch(Node, minion, { merge: { status: { conditions: null } } }, { subresource: 'status' });
  // The game speaks at the first moment that it can: its sockets are open, and the agent has not claimed them yet.
  const hearAtOnce: ListenInPod = async (pod, serve) => {
    await listenInPod(pod, serve);
    if (pod.name === spoken.ref.name) await spoken.rest('POST', '/ready');
  };
  minion.startAgent('old', { clock: spedUp(3), listenInPod: hearAtOnce });
  await Promise.all([answers(quiet), answers(spoken)]);
  await expect.poll(async () => isFinished(await spoken.read())).toBe(true);
  expect(isFinished(await quiet.read())).toBe(false);
});
