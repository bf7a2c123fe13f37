// What the agents of a fenced minion say of its games.
import { once } from 'node:events';
import { readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { HandOff } from '../../../src/agent/pods/hand-off.js';
import { MINUTE } from '../../../src/base/clock.js';
import { replaceFile } from '../../../src/base/files.js';
import { askMinion } from '../../../src/controller/fence/ask.js';
import { KubeClient } from '../../../src/kube/index.js';
import { SYSTEM_NAMESPACE } from '../../../src/resources/index.js';
import { restWatch } from '../support/clients.js';
import { useApiServer } from '../support/cluster.js';
import { addMinion, answers, becomeReady, type Game, spedUp } from '../support/minion.js';

const cluster = useApiServer();

/** Its agents' token can be spoilt, and the API server then refuses them as a restored one does. */
async function minionToFence() {
  const minion = await addMinion(cluster);
  const connection = await cluster.connectionFor(SYSTEM_NAMESPACE, 'agent', minion.agentPod);
  const line = { isFenced: false };
  const api = new KubeClient({ ...connection, token: () => (line.isFenced ? 'void' : (connection.token as string)) });
  const clock = spedUp(40);
  const start = (revision: string) => minion.startAgent(revision, { api, clock });
  const word = (node = minion.name) => askMinion(node, '127.0.0.1', minion.wordPort);
  const expectWord = (matches: number) =>
    expect.poll(word).toEqual({ node: minion.name, matches, finished: matches === 0 });
  function play() {
    const packets = setInterval(() => minion.network.packets++, 20);
    onTestFinished(() => clearInterval(packets));
    return () => clearInterval(packets);
  }
  return { ...minion, line, clock, start, word, expectWord, play };
}

test('the word covers the games of both agents, waits for unseen players, and binds until the fence is lifted', async () => {
  const minion = await minionToFence();
  minion.start('old');
  const [match, unseen] = await Promise.all([minion.startGame(), minion.startGame()]);
  await minion.want('new');
  const successor = minion.start('new');
  await expect.poll(minion.serving).toBe('bundle-new');
  const [idle, leaver] = await Promise.all([minion.startGame(), minion.startGame()]);
  await Promise.all([unseen, idle].map(becomeReady));
  expect(await minion.word()).toBeUndefined();

  const { events } = await restWatch(match.httpPort);
  const playersLeave = minion.play();
  minion.line.isFenced = true;
  await minion.expectWord(4);
  const fencedAt = minion.clock.now();
  expect(await minion.word('i-other')).toBeUndefined();
  await match.rest('POST', '/allocate');
  await expect.poll(() => events.at(-1)?.result.status.state).toBe('Allocated');
  await leaver.plugin('DEL');
  await expect.poll(() => minion.clock.now() - fencedAt).toBeGreaterThan(2 * MINUTE);
  await minion.expectWord(3);
  playersLeave();
  await minion.expectWord(1);
  await match.rest('POST', '/shutdown');
  await minion.expectWord(0);

  await successor.stop();
  minion.start('new');
  await answers(idle);
  for (const game of [unseen, idle]) expect((await game.rest('POST', '/allocate')).body.code).toBe(9);
  await minion.expectWord(0);
  minion.line.isFenced = false;
  await expect.poll(async () => (await idle.rest('POST', '/allocate')).status).toBe(200);
  await expect.poll(idle.state).toBe('Allocated');
});

test('a restarted agent serves its games from its copies, and doubts each until it ends', async () => {
  const minion = await minionToFence();
  const agent = minion.start('one');
  const health = { initialDelaySeconds: 1, periodSeconds: 1, failureThreshold: 1 };
  const [copied, bare, ended] = await Promise.all([minion.startGame(), minion.startGame(), minion.startGame()]);
  const hangs = await minion.scheduleGame({ health });
  await hangs.plugin('ADD');
  const playersLeave = minion.play();
  minion.line.isFenced = true;
  await minion.expectWord(4);
  await copied.rest('PATCH', '/v1beta1/counters/rooms', { countDiff: 2 });
  await ended.rest('POST', '/shutdown');
  const copyOf = ({ sandbox }: Game) => `${minion.folder}/servers/${sandbox}`;
  await expect.poll(() => readFile(copyOf(copied), 'utf8')).toContain('"count":3');
  await expect.poll(() => readFile(copyOf(ended), 'utf8')).toContain('Shutdown');
  await agent.stop();
  await rm(copyOf(bare));
  playersLeave();

  minion.start('one');
  await Promise.all([copied, bare, hangs, ended].map(answers));
  expect((await copied.rest('GET', '/gameserver')).body.status).toMatchObject({
    ports: [{ port: 7000 }],
    counters: { rooms: { count: '3' } },
  });
  const restartedAt = minion.clock.now();
  await expect.poll(() => minion.clock.now() - restartedAt).toBeGreaterThan(2.5 * MINUTE);
  await minion.expectWord(3);
  await hangs.rest('POST', '/health');
  await minion.expectWord(2);
  for (const game of [copied, bare]) expect((await game.rest('POST', '/shutdown')).status).toBe(200);
  await minion.expectWord(0);
});

test('a game that no agent vouches for may be playing', async () => {
  const minion = await minionToFence();
  const firstRelease = createServer((_, response) => response.writeHead(404).end());
  onTestFinished(() => void firstRelease.close());
  await once(firstRelease.listen(`${minion.folder}/first.sock`), 'listening');
  const handOff = new HandOff(minion.folder);
  await handOff.claim('old', 'first');
  for (const sandbox of ['old', 'unclaimed']) await replaceFile(`${handOff.folders.pods}/${sandbox}.json`, '{}');
  minion.line.isFenced = true;
  minion.start('one');
  await minion.expectWord(2);
  await Promise.all(['old', 'unclaimed'].map((sandbox) => rm(`${handOff.folders.pods}/${sandbox}.json`)));
  await minion.expectWord(0);
});
