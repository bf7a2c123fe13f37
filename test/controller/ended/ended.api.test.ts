// The real controller and the built CLI. Only the kubelets' logs are made up.
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { DAY } from '../../../src/base/clock.js';
import { timestampOf } from '../../../src/base/timestamp.js';
import { ifPresent, KubeApiError, type KubeClient } from '../../../src/kube/index.js';
import type { EndedServerReport, Problem } from '../../../src/reports/types.js';
import { listEnded } from '../../../src/operations/games/ended.js';
import { readLogs } from '../../../src/operations/games/logs.js';
import { gameProblems } from '../../../src/reports/problems.js';
import { readObjects } from '../../../src/operations/cluster/objects.js';
import { Node, type Pod } from '../../../src/resources/core/index.js';
import { CustomResourceDefinition, EndedServer, Fleet, GameServer } from '../../../src/resources/index.js';
import { type Arena, namesOf } from '../../support/arena.js';
import { newUser } from '../../support/cli.js';
import { useGameCluster } from '../../support/game-cluster.js';
import { running } from '../../support/stand-ins.js';

const CODES = '\x1b]0;owned\x07\x1b[2J\x9b31m\r';
let unanswered = 0;
const cluster = useGameCluster({
  async readLog(pod) {
    if (pod.namespace === 'deaf') return new Promise(() => unanswered++);
    // As with a kubelet, it is too late once the pod's deletion has been sent.
    await setImmediate();
    const deletions = cluster.controllerApi.writesIn(pod.namespace!, 'DELETE', `pods/${pod.name}`);
    if (deletions.length > 0) throw new KubeApiError({ code: 404 });
    return `starting\n${CODES}last of ${pod.name}`;
  },
});

const endedIn = ({ namespace }: Arena) => listEnded(cluster.admin, undefined, { namespace });
const exited = (pod: Pod, exitCode: number) => running(pod, { game: { terminated: { exitCode } } });
const ON_TERMINAL = { NODE_OPTIONS: '--import=data:text/javascript,process.stdout.isTTY=true', NO_COLOR: '1' };
const kubeUp = async (words: string, env: Record<string, string> = ON_TERMINAL) =>
  (await newUser(env)).run(`${words} --kubeconfig ${cluster.server.kubeconfig}`);

async function readyFleet(name: string, replicas: number) {
  const arena = await cluster.arena(name);
  await arena.applyFleet(replicas);
  await expect.poll(() => arena.tally()).toEqual({ Ready: replicas });
  return { arena, names: namesOf(arena.servers()) };
}

test("a crashed match's lines outlast its pod, its fleet and its node, and terminal codes in them stay text", async () => {
  const { arena, names } = await readyFleet('crash', 1);
  const name = names[0]!;
  await arena.allocate(1);
  await cluster.standIns.report(arena.pod(name)!, exited(arena.pod(name)!, 3));
  await expect.poll(() => arena.server(name)).toBeUndefined();
  await cluster.admin.delete(Fleet, arena.ref('fleet'));
  await cluster.admin.delete(Node, { name: 'crash-0' });
  await expect.poll(async () => (await endedIn(arena)).map((server) => server.name)).toContain(name);
  // Whoever may patch a server's status can choose these.
  const { items } = await cluster.admin.list(EndedServer, { fieldSelector: `spec.server=${name}` });
  const merge = { spec: { reason: `Game${CODES}\nExited`, nodeName: `crash-0${CODES}` } };
  await cluster.admin.patch(EndedServer, items[0]!.metadata, { merge });

  const [piped, logs, table, json] = await Promise.all([
    kubeUp(`logs ${name} --tail 1`, {}),
    kubeUp(`logs ${name.slice(0, -1)}`),
    kubeUp('list servers fleet --ended -n crash'),
    kubeUp('list --ended -n crash --json'),
  ]);
  expect(piped.stdout).toBe(`${CODES}last of ${name}`);
  expect(logs.stdout).toBe(`starting\n]0;owned[2J31mlast of ${name}`);
  expect(logs.stderr).toMatch(/ failed at \S+Z on crash-0.* It was Allocated\. The game exited with code 3\.$/);
  expect(table.stdout).toMatch(new RegExp(`^crash/${name} .* Allocated +failed: .*Exited +3 +crash-0.*last of`, 'm'));
  expect([logs, table, json].map(({ stdout, stderr }) => stdout + stderr).join('')).not.toMatch(/[^\P{Cc}\n]/u);
  expect((JSON.parse(json.stdout) as { ended: EndedServerReport[] }).ended).toContainEqual(
    expect.objectContaining({ name, fleet: 'fleet', exitCode: 3, log: `starting\n${CODES}last of ${name}` }),
  );
});

test("a fleet that fails to start shows the failing server's lines in apply --wait, logs and status", async () => {
  const { arena, names: healthy } = await readyFleet('broken', 4);
  cluster.standIns.images.set('broken', { status: (pod) => exited(pod, 1) });
  const user = await newUser();
  const spec = { replicas: 4, template: { spec: arena.game({ image: 'broken' }) } };
  const manifest = { apiVersion: Fleet.apiVersion, kind: 'Fleet', metadata: arena.ref('fleet'), spec };
  await user.save('fleet.json', JSON.stringify(manifest));
  await arena.applyFleet(4, { image: 'broken' });
  await expect.poll(() => arena.condition('Progressing')).toMatchObject({ status: 'False' });
  await expect.poll(() => endedIn(arena)).toContainEqual(expect.objectContaining({ outcome: 'failed' }));

  const [applied, logs, objects] = await Promise.all([
    user.run(`apply fleet.json --wait --timeout 1s --kubeconfig ${cluster.server.kubeconfig}`),
    kubeUp('logs broken/fleet'),
    readObjects(cluster.admin, { portRange: '7000-8000', reservedPorts: [] }),
  ]);
  const isIt = ({ code, subject }: Problem) => code === 'fleet-stuck' && subject === 'broken/fleet';
  const [whileWaiting, error] = applied.stderr.split('Error:');
  const failed = (await endedIn(arena)).filter(({ outcome }) => outcome === 'failed').map(({ name }) => name);
  for (const text of [whileWaiting, error, logs.stdout, gameProblems(objects).find(isIt)?.output]) {
    const shown = [...text!.matchAll(/last of (\S+)/g)].map(([, name]) => name);
    expect(shown).toEqual([expect.toBeOneOf(failed)]);
  }
  expect(applied.stderr + logs.stdout + logs.stderr).not.toMatch(new RegExp(`[^\\P{Cc}\\n]|${healthy.join('|')}`, 'u'));
  await arena.scale(0);
});

test('a game that hangs gets its exit code when it has been stopped, and its record lasts a day', async () => {
  const arena = await cluster.arena('hung');
  await arena.createServer('lone');
  await expect.poll(() => arena.tally()).toEqual({ Ready: 1 });
  const status = { state: 'Unhealthy', reason: 'MissedPings', message: 'No ping.' };
  await cluster.admin.patch(GameServer, arena.ref('lone'), { merge: { status } });
  await expect.poll(() => endedIn(arena)).toMatchObject([{ fleet: null, reason: 'MissedPings', exitCode: null }]);
  await cluster.standIns.report(arena.pod('lone')!, exited(arena.pod('lone')!, 137));
  const record = { reason: 'MissedPings', exitCode: 137, log: expect.stringContaining('last of lone') };
  await expect.poll(() => endedIn(arena)).toMatchObject([record]);

  const [{ spec }] = (await cluster.admin.list(EndedServer, { namespace: 'hung' })).items as [EndedServer];
  const old = { metadata: arena.ref('old'), spec: { ...spec, server: 'old', endedAt: timestampOf(Date.now() - DAY) } };
  await cluster.admin.create(EndedServer, old);
  await expect.poll(() => ifPresent(cluster.admin.get(EndedServer, old.metadata))).toBeUndefined();
  expect(await endedIn(arena)).toMatchObject([record]);
});

test('a match on a node that is gone is remembered, and says why it has no log', async () => {
  const { arena, names } = await readyFleet('lost', 1);
  await arena.allocate(1);
  await cluster.admin.delete(Node, { name: 'lost-0' });
  await expect.poll(() => arena.server(names[0]!)).toBeUndefined();
  await expect.poll(() => endedIn(arena)).toMatchObject([{ outcome: 'failed', reason: 'NodeGone', log: null }]);
  const said: unknown[] = [];
  const request = { follow: false, previous: false, progress: (event: object) => said.push(event) };
  await readLogs(cluster.admin, names[0]!, request, (line) => said.push(line));
  expect(said).toMatchObject([{ kind: 'notice' }, { text: `lost/${names[0]} left no log. Its node is gone.` }]);
  // Its replacement, whose name starts the same, is still there.
  await expect.poll(() => arena.servers()).toHaveLength(1);
  await cluster.admin.delete(Fleet, arena.ref('fleet'));
  await readLogs(cluster.admin, 'lost/fleet', request, (line) => said.push(line));
  expect(said.slice(2)).toEqual(said.slice(0, 2));
  await expect(readLogs(cluster.admin, names[0]!, { ...request, container: 'other' }, () => {})).rejects.toThrow(
    'only the log of its container game was kept',
  );
});

test('a scale-down reads few logs, and a kubelet that never answers keeps no pod', async () => {
  const { arena } = await readyFleet('deaf', 20);
  const began = Date.now();
  await arena.scale(0);
  await expect.poll(() => arena.servers()).toEqual([]);
  expect(unanswered).toBeGreaterThan(0);
  expect(unanswered).toBeLessThanOrEqual(10 + (Date.now() - began) / 10_000);
});

test('a game that shut down while no controller led is remembered by the next', async () => {
  const { arena, names } = await readyFleet('unled', 1);
  await cluster.stopController();
  await arena.setState(arena.servers()[0]!, 'Shutdown');
  await cluster.startController();
  await expect
    .poll(() => endedIn(arena))
    .toMatchObject([{ outcome: 'finished', lastState: null, log: expect.stringContaining(`last of ${names[0]}`) }]);
});

test('on a cluster of an earlier release, only the list needs `up`', async () => {
  const { arena, names } = await readyFleet('earlier', 1);
  await expect.poll(() => arena.condition('Ready')).toMatchObject({ status: 'True' });
  await cluster.stopController();
  await cluster.admin.delete(CustomResourceDefinition, { name: 'endedservers.kube-up.dev' });
  const list = () => listEnded(cluster.admin, undefined, {}).catch((error: unknown) => error);
  await expect.poll(list).toMatchObject({ remedy: expect.stringContaining('`kube-up up`') });
  const request = { follow: false, previous: false, progress: () => {} };
  await expect(readLogs(cluster.admin, 'nobody', request, () => {})).rejects.toThrow('Found no game server');

  // Between two tries of a failing fleet, its Ready servers are all that there is to show.
  const conditions = [{ ...(await arena.condition('Progressing')), status: 'False', reason: 'GameExited' }];
  await cluster.admin.patch(
    Fleet,
    arena.ref('fleet'),
    { merge: { status: { conditions } } },
    { subresource: 'status' },
  );
  const kubelet = Object.create(cluster.admin) as KubeClient;
  kubelet.stream = async (_, onText) => onText('healthy');
  const said: unknown[] = [];
  await readLogs(kubelet, 'earlier/fleet', { ...request, progress: (event) => said.push(event) }, (_, source) =>
    said.push(source),
  );
  expect(said).toMatchObject([{ text: expect.stringContaining('`kube-up up`') }, ...names]);
});
