// What a check does to a cluster, with the real controller and scheduler. The e2e suite has the real game and network.
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import type { KubeObject } from '../../../src/base/kube-object.js';
import { check } from '../../../src/operations/check/check.js';
import { diagnose } from '../../../src/operations/check/diagnose.js';
import { echoOn, gameOn, madeBy, ORDERS } from '../../../src/operations/check/objects.js';
import { observe } from '../../../src/operations/check/observe.js';
import type { Trying } from '../../../src/operations/check/try-links.js';
import { clusterInfoObject } from '../../../src/reports/cluster-info.js';
import { FENCE, fenceData } from '../../../src/reports/fence.js';
import type { CheckReport } from '../../../src/reports/types.js';
import { ConfigMap, Deployment, Node, Pod } from '../../../src/resources/core/index.js';
import {
  CONTROLLER_NAME,
  GameServer,
  GameServerAllocation,
  isCheckGame,
  SYSTEM_NAMESPACE,
} from '../../../src/resources/index.js';
import type { Arena } from '../../support/arena.js';
import { useGameCluster } from '../../support/game-cluster.js';
import { type Behaviour, running } from '../../support/stand-ins.js';
import { IMAGE, PlayedGames } from './played-games.js';

const PORTS = { portRange: '7000-7002', portRanges: {}, reservedPorts: [] };
const cluster = useGameCluster({ settings: { portRanges: { default: PORTS.portRange } } });
let games: PlayedGames;
let arena: Arena;
const [A, B] = ['studio-0', 'studio-1'];

const setSpec = (name: string, spec: object) => cluster.admin.patch(Node, { name }, { merge: { spec } });

async function addMinion(spec: object = {}, options: object = {}) {
  const name = await arena.addNode({ address: `127.17.4.${arena.nodes.length + 1}`, ...options });
  await setSpec(name, { providerID: `aws:///zone/${name}`, ...spec });
  return name;
}

async function addForThisTest(spec?: object, options?: object) {
  const name = await addMinion(spec, options);
  onTestFinished(async () => void (await cluster.admin.delete(Node, { name })));
  return name;
}

beforeAll(async () => {
  const { admin, standIns } = cluster;
  games = new PlayedGames(admin, standIns);
  arena = await cluster.arena('studio', 0);
  await addMinion();
  await addMinion({ taints: [{ key: 'tournament', effect: 'NoSchedule' }] });
  await standIns.addNode('master', { labels: { 'kube-up.dev/role': 'master' } });
  const matchLabels = { app: 'controller' };
  const template = { metadata: { labels: matchLabels }, spec: { containers: [{ name: 'main', image: IMAGE }] } };
  const metadata = { namespace: SYSTEM_NAMESPACE, name: CONTROLLER_NAME };
  await admin.create(Deployment, { metadata, spec: { selector: { matchLabels }, template } });
  await admin.create(ConfigMap, clusterInfoObject({ name: 'c', region: 'r', account: '1', target: 'local', ...PORTS }));
});

const contextFor = (kubeconfig: string, signal?: AbortSignal) => ({
  ...{ kubeconfig, signal, settings: {}, env: {} },
  ...{ progress: () => undefined, confirm: async () => true },
});
const run = (signal?: AbortSignal) =>
  check(contextFor(cluster.server.kubeconfig, signal), { timeoutMs: 2 * MINUTE, patienceMs: 30 * SECOND });
const outcomes = ({ minions }: CheckReport) =>
  Object.fromEntries(minions.map(({ id, outcome, reason }) => [id, reason ?? outcome]));
const namesOf = (objects: KubeObject[]) => objects.map(({ metadata }) => metadata.name);
const left = async () =>
  namesOf([
    ...(await cluster.admin.list(GameServer, madeBy())).items,
    ...(await cluster.admin.list(Pod, { namespace: SYSTEM_NAMESPACE })).items,
  ]);
const ordered = () =>
  [...cluster.standIns.servers.values()].filter((one) => isCheckGame(one) && one.metadata.annotations?.[ORDERS]);

/** Changes what the kubelets and the games do, for one test. */
function behave(change: (usual: Behaviour) => Behaviour) {
  const { images } = cluster.standIns;
  const usual = images.get(IMAGE)!;
  onTestFinished(() => void images.set(IMAGE, usual));
  images.set(IMAGE, { ...usual, ...change(usual) });
}

/** Starts the work, and resolves once its games wait for `games.resume`. */
async function paused<T>(count: number, work: () => Promise<T>) {
  await expect.poll(ordered).toEqual([]);
  games.held.add(A);
  onTestFinished(() => games.resume());
  const result = work();
  await expect.poll(ordered).toHaveLength(count);
  return { result };
}

test('two at once pass, also on a tainted minion, and neither they nor a matchmaker get what is not theirs', async () => {
  await arena.applyFleet(1);
  await expect.poll(() => arena.tally()).toEqual({ Ready: 1 });
  const { result } = await paused(4, () => Promise.all([run(), run()]));
  const [real] = namesOf(arena.servers());
  expect(await arena.request({ selectors: [{}] })).toMatchObject({ gameServerName: real });
  expect(await arena.request({ selectors: [{}] })).toMatchObject({ state: 'UnAllocated' });
  await arena.scale(2);
  await expect.poll(() => arena.servers().length).toBe(2);
  games.resume();
  for (const report of await result) {
    expect(outcomes(report)).toEqual({ [A]: 'passed', [B]: 'passed' });
    expect(report.minions.flatMap(({ links }) => Object.values(links))).toEqual(Array(12).fill('ok'));
    expect(report.ok).toBe(true);
  }
  expect(await left()).toEqual([]);
  await expect.poll(() => arena.tally()).toEqual({ Allocated: 1, Ready: 1 });
});

test('a minion that takes no game gets its reason', async () => {
  const full = await addForThisTest();
  await arena.applyFleet(3, { pod: { nodeSelector: { 'kubernetes.io/hostname': full } } }, {}, 'filler');
  onTestFinished(async () => void (await arena.scale(0, 'filler')));
  const silent = await addForThisTest();
  await cluster.standIns.setSilent(silent, true);
  const draining = await addForThisTest({ unschedulable: true });
  await cluster.admin.patch(
    Node,
    { name: draining },
    { merge: { metadata: { annotations: { 'kube-up.dev/draining': 'now' } } } },
  );
  await cluster.admin.create(ConfigMap, { metadata: FENCE, data: fenceData([['old', { address: '127.17.4.99' }]]) });
  onTestFinished(async () => void (await cluster.admin.delete(ConfigMap, FENCE)));
  const expected = {
    [A]: 'passed',
    [B]: 'passed',
    [full]: 'it is full: no game port is free',
    [silent]: 'it is not Ready',
    [draining]: 'it is draining',
    old: 'it was fenced by a restore',
    [await addForThisTest({}, { pods: 0 })]: 'it is full: it has as many pods as it may',
    [await addForThisTest({ unschedulable: true })]: 'it is cordoned',
    [await addForThisTest({ providerID: null })]: 'it is still joining',
  };
  await expect.poll(() => arena.servers('Ready', 'filler')).toHaveLength(3);
  const report = await run();
  expect(outcomes(report)).toEqual(expected);
  expect(report.ok).toBe(true);
  expect(await left()).toEqual([]);
});

test('a minion that is cordoned meanwhile is skipped, and no allocation counts as refused', async () => {
  const refusals = async () => (await (await cluster.http('/metrics')).text()).match(/^.*_count.*UnAllocated.*$/gm);
  const before = await refusals();
  const { result } = await paused(2, run);
  await arena.cordon(B);
  onTestFinished(async () => void (await arena.cordon(B, false)));
  const preview = {
    metadata: { namespace: SYSTEM_NAMESPACE },
    spec: { selectors: [{ matchLabels: { 'kube-up.dev/check-node': B } }] },
  };
  await expect
    .poll(() => cluster.admin.create(GameServerAllocation, preview, { dryRun: true }))
    .toMatchObject({ status: { state: 'UnAllocated' } });
  games.resume();
  expect(outcomes(await result)).toEqual({ [A]: 'passed', [B]: 'it is cordoned' });
  expect(await refusals()).toEqual(before);
});

test('a game with no room goes while another is still starting', async () => {
  const full = await addForThisTest({}, { pods: 0 });
  behave(() => ({ isReady: ({ status }) => status.nodeName !== A }));
  const deleted = new Map<string, string>();
  cluster.standIns.servers.onChange((before, after) => {
    if (before && !after && isCheckGame(before))
      deleted.set(before.metadata.labels!['kube-up.dev/check-node']!, before.metadata.name);
  });
  await expect.poll(() => [...cluster.standIns.servers.values()].filter(isCheckGame)).toEqual([]);
  deleted.clear();
  const result = check(contextFor(cluster.server.kubeconfig), { timeoutMs: 10 * MINUTE, patienceMs: 30 * SECOND });
  await expect.poll(() => [...deleted.keys()]).toEqual([full]);
  const slow = { namespace: SYSTEM_NAMESPACE, name: deleted.get(full)!.replace(full, A) };
  await cluster.admin.delete(GameServer, slow);
  expect((await result).broken).toMatchObject([{ code: 'game-not-started', nodes: [A] }]);
});

test('games that never get Ready fail at the timeout', async () => {
  behave(() => ({ isReady: () => false }));
  const { ok, broken } = await check(contextFor(cluster.server.kubeconfig), { timeoutMs: SECOND });
  expect(ok).toBe(false);
  expect(broken).toMatchObject([{ code: 'game-not-started', nodes: [A, B] }]);
  expect(await left()).toEqual([]);
});

test('Ctrl-C removes the games', async () => {
  const stop = new AbortController();
  const { result } = await paused(2, () => run(stop.signal));
  stop.abort(new Error('Interrupted.'));
  await expect(result).rejects.toThrow('Interrupted.');
  expect(await left()).toEqual([]);
});

test("a game that cannot start is the one cause, and a killed check's leftovers go", async () => {
  const killed = { id: 'killed', image: 'none', startedAt: Date.now() - 2 * MINUTE, lifetimeMs: MINUTE };
  await cluster.admin.create(GameServer, gameOn(killed, cluster.standIns.nodes.get(B)!));
  await cluster.admin.create(Pod, echoOn(killed, cluster.standIns.nodes.get('master')!));
  const game = { waiting: { reason: 'ErrImagePull', message: 'no such image' } };
  behave((usual) => ({
    status: (pod) => (pod.spec.nodeName === A ? { ...running(pod, { game }), phase: 'Pending' } : usual.status!(pod)),
  }));
  const report = await run();
  expect(outcomes(report)).toEqual({ [A]: 'failed', [B]: 'passed' });
  expect(report.broken).toMatchObject([
    { code: 'game-not-started', nodes: [A], message: expect.stringContaining('no such image') },
  ]);
  await expect.poll(left).toEqual([]);
});

test("an address that AWS says is not the minion's is not dialled, and a machine with no Node gets a line", async () => {
  const machine = (id: string, publicIp: string) => ({ id, publicIp, role: 'minion', state: 'running' }) as const;
  const machines = [machine(A, '127.17.4.1'), machine(B, '127.17.4.77'), machine('new', '127.17.4.78')];
  const trying: Trying = {
    ...{ names: { cluster: 'c', outside: 'o' }, survey: Promise.resolve({ machines, faults: [] }) },
    ...{ startMs: 2 * MINUTE, patienceMs: 30 * SECOND, progress: () => undefined },
  };
  const report = diagnose(await observe(cluster.admin, trying), []);
  expect(outcomes(report)).toEqual({ [A]: 'passed', [B]: 'failed', new: 'it has not joined' });
  expect(report.broken).toMatchObject([{ code: 'address-wrong', nodes: [B] }]);
});

test('a lesser kubeconfig is told what a check needs', async () => {
  const rbac = (kind: string) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: false,
  });
  const metadata = { name: 'reader' };
  const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }];
  await cluster.admin.create<KubeObject & { rules: object }>(rbac('ClusterRole'), { metadata, rules });
  const binding = {
    roleRef: { kind: 'ClusterRole', ...metadata },
    subjects: [{ kind: 'ServiceAccount', ...arena.ref('default') }],
  };
  await cluster.admin.create<KubeObject & typeof binding>(rbac('ClusterRoleBinding'), { metadata, ...binding });
  await cluster.admin.apply(
    { apiVersion: 'v1', kind: 'ServiceAccount', plural: 'serviceaccounts', namespaced: true },
    { metadata: arena.ref('default') },
  );
  const context = contextFor(await cluster.server.kubeconfigFor(arena.namespace, 'default'));
  await expect
    .poll(() => check(context).catch((error: unknown) => error))
    .toMatchObject({
      message: expect.stringContaining('may not run a check'),
      remedy: expect.stringContaining('role admin'),
    });
  expect(await left()).toEqual([]);
});

test.each([0, 11 * MINUTE, NaN])('a timeout of %d ms is refused', async (timeoutMs) => {
  await expect(check(contextFor('none'), { timeoutMs })).rejects.toThrow('from 1s to 10m');
});
