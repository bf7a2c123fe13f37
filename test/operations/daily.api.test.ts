// The daily commands, against a real API server and the real controller.
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import type { Question } from '../../src/base/progress.js';
import { KubeUnreachableError } from '../../src/kube/errors.js';
import { KubeApiError, type KubeClient, type Ref } from '../../src/kube/index.js';
import { storePullSecret } from '../../src/operations/access/pull-secret.js';
import { readObjects } from '../../src/operations/cluster/objects.js';
import { explainAbsentController } from '../../src/operations/failures.js';
import { allocateFromFleet, readAllocation, sendAllocation } from '../../src/operations/games/allocate.js';
import { deleteObjects, findDescribed, findNamed } from '../../src/operations/games/delete.js';
import { listFleets, listServers, scaleFleet } from '../../src/operations/games/fleets.js';
import { readLogs } from '../../src/operations/games/logs.js';
import { waitForRollouts } from '../../src/operations/games/rollout.js';
import { REFUSALS } from '../../src/reports/refusals.js';
import { statusReport } from '../../src/reports/status.js';
import type { ClusterReport } from '../../src/reports/types.js';
import { ConfigMap, Node, Secret } from '../../src/resources/core/index.js';
import {
  Fleet,
  FleetAutoscaler,
  GameServer,
  GameServerAllocation,
  isMatch,
  LABELS,
} from '../../src/resources/index.js';
import type { Arena } from '../support/arena.js';
import type { Meddler } from '../support/meddling-api.js';
import { temporaryFile } from '../support/temporary.js';
import { PORTS, progress, manifestsOf, document, fleetIn, serverIn, useDailyCluster } from './daily-cluster.js';

const { cluster, apply, outcomes, exists, ready, allocate, adminWith } = useDailyCluster();

const confirm = async () => true;
async function statusOf(arena: Arena) {
  const cloudReport = { nodes: arena.nodes.map((id) => ({ id, role: 'minion' })), problems: [] };
  return statusReport(cloudReport as unknown as ClusterReport, await readObjects(cluster.admin, PORTS));
}

test('a fleet from apply --wait through allocate, scale and status to delete', async () => {
  const { admin } = cluster;
  const arena = await cluster.arena('day');
  const scope = { namespace: 'day' };
  const applied = await apply([fleetIn(arena, 2)]);
  await waitForRollouts(admin, applied, { withinMs: 2 * MINUTE, progress });
  expect(await listFleets(admin, scope)).toMatchObject([{ size: 2, ready: 2, state: 'ready' }]);
  expect(await outcomes([fleetIn(arena, 2)])).toEqual(['Fleet unchanged']);

  const match = await allocateFromFleet(admin, { fleet: 'fl' });
  await scaleFleet(admin, await arena.fleet(), 5, progress);
  await expect
    .poll(() => statusOf(arena))
    .toMatchObject({
      matches: 1,
      nodes: [{ servers: 3, matches: 1, freePorts: 0 }],
      fleets: [{ size: 5, ready: 2, matches: 1, state: 'stuck' }],
      problems: [{ code: 'fleet-stuck', subject: 'day/fleet', remedy: expect.stringContaining('`kube-up grow`') }],
    });
  await expect(waitForRollouts(admin, applied, { withinMs: 0, progress })).rejects.toThrow(
    /Last seen: 3 of 5 .*free port/,
  );
  expect(await listServers(admin, 'fleet', scope)).toContainEqual(
    expect.objectContaining({ name: match.gameServerName, state: 'Allocated', ports: match.ports }),
  );

  const questions: Question[] = [];
  const confirm = async (question: Question) => questions.push(question) > 0;
  const fleet = await findNamed(admin, ['f'], {});
  await expect(findNamed(admin, ['f'], { unattended: true })).rejects.toThrow('a name must be whole');
  expect(await findNamed(admin, ['fleet'], { ...scope, unattended: true })).toEqual(fleet);
  const namespace = await findDescribed(admin, manifestsOf(document('v1', 'Namespace', 'name: day')), {});
  for (const doomed of [fleet, namespace]) {
    await expect(deleteObjects(admin, doomed, { force: false, confirm })).rejects.toThrow('has 1 match running');
  }
  await deleteObjects(admin, fleet, { force: true, confirm });
  expect(questions).toMatchObject([{ lines: ['This deletes:', '  - Fleet day/fleet, which ends 1 match'] }]);
  expect(await exists(Fleet, 'fleet', 'day')).toBe(false);
});

test('status and the metrics count the same free ports', async () => {
  const arena = await cluster.arena('free-ports');
  const node = arena.nodes[0]!;
  const series = new RegExp(`^kube_up_node_free_ports\\{node="${node}",range="default"\\} (\\d+)$`, 'm');
  const counts = async () => ({
    status: (await statusOf(arena)).nodes[0]?.freePorts,
    metrics: Number(series.exec(await (await cluster.http('/metrics')).text())?.[1]),
  });
  await ready([serverIn(arena)]);
  await expect.poll(counts).toEqual({ status: 2, metrics: 2 });
  await arena.cordon(node);
  await expect.poll(counts).toEqual({ status: 0, metrics: 0 });
  await arena.cordon(node, false);
  await expect.poll(counts).toEqual({ status: 2, metrics: 2 });
});

test('status tells of refused players and what holds their fleet back, and publishing that delays no answer', async () => {
  const { admin, controllerApi } = cluster;
  const arena = await cluster.arena('refused');
  const problems = async () => (await statusOf(arena)).problems.filter(({ subject }) => subject.startsWith('refused/'));
  const containers = [{ name: 'game', image: 'game', resources: { requests: { cpu: '1500m', memory: '1Gi' } } }];
  await arena.applyFleet(undefined, { pod: { containers } });
  const policy = { type: 'Buffer', buffer: { bufferSize: 1, minReplicas: 2, maxReplicas: 2 } };
  const autoscaler = { metadata: arena.ref('auto'), spec: { fleetName: 'fleet', policy } } as FleetAutoscaler;
  await admin.create(FleetAutoscaler, autoscaler);
  await expect.poll(() => arena.tally()).toEqual({ Ready: 2 });
  const misspelt = { metadata: arena.ref(''), spec: { selectors: [{ matchLabels: { [LABELS.fleet]: 'flete' } }] } };
  await admin.create(GameServerAllocation, misspelt, { dryRun: true });
  expect([await problems(), (await statusOf(arena)).nodes]).toMatchObject([
    [],
    [{ freeCpuMillis: 61_000, freeMemoryBytes: 254 * 2 ** 30 }],
  ]);
  await arena.allocate(2);
  await expect
    .poll(async () => (await admin.get(FleetAutoscaler, autoscaler.metadata)).status?.limitReached)
    .toBe('maxReplicas');

  let release: (() => void) | undefined;
  const holdUp: Meddler = async ({ method, path }, send) => {
    if (method === 'PATCH' && path.endsWith(REFUSALS.name)) await new Promise<void>((resolve) => (release = resolve));
    return send();
  };
  controllerApi.meddlers.add(holdUp);
  await arena.request();
  await expect.poll(() => release).toBeDefined();
  expect(await arena.request()).toMatchObject({ state: 'UnAllocated' });
  controllerApi.meddlers.delete(holdUp);
  release!();
  const remedy = expect.stringContaining('Raise maxReplicas');
  await expect.poll(problems).toMatchObject([
    { code: 'allocations-refused', subject: 'refused/fleet', message: expect.stringMatching(/^2 allocations/), remedy },
    { code: 'fleet-nothing-ready', subject: 'refused/fleet', remedy },
    { code: 'autoscaler-at-limit', subject: 'refused/auto', remedy },
  ]);
});

test('a match that starts while the question is open saves its fleet', async () => {
  const { admin } = cluster;
  const arena = await cluster.arena('race');
  await waitForRollouts(admin, await apply([fleetIn(arena, 1)]), { withinMs: 2 * MINUTE, progress });
  const request = await temporaryFile(
    'apiVersion: allocation.agones.dev/v1\nkind: GameServerAllocation\nspec: { selectors: [{ matchLabels: { agones.dev/fleet: fleet } }] }',
  );
  const confirm = async () =>
    Boolean(await sendAllocation(admin, await readAllocation(request), { namespace: 'race' }));
  const doomed = await findNamed(admin, ['race/fleet'], {});
  await expect(deleteObjects(admin, doomed, { force: false, confirm })).rejects.toThrow('has 1 match running');
  expect(await exists(Fleet, 'fleet', 'race')).toBe(true);
});

test('an allocation from a file takes one server, although its first reply is lost', async () => {
  const arena = await cluster.arena('lost-reply');
  await ready([fleetIn(arena, 2)]);
  const create = vi.fn(cluster.admin.create.bind(cluster.admin)).mockImplementationOnce(async (...call) => {
    await cluster.admin.create(...call);
    throw new KubeUnreachableError('the master', new Error('reset'));
  });
  const request = { metadata: {}, spec: { selectors: [{}] } };
  const lossy = adminWith({ create: create as KubeClient['create'] });
  const { gameServerName } = await sendAllocation(lossy, request, { namespace: arena.namespace });
  const { items } = await cluster.admin.list(GameServer, { namespace: arena.namespace });
  expect(items.filter(isMatch).map(({ metadata }) => metadata.name)).toEqual([gameServerName]);
});

test('a wait for a server that has failed says where to look', async () => {
  const failed = { metadata: { name: 'lone' }, status: { state: 'Unhealthy' } };
  const api = adminWith({ get: async () => failed as never });
  const waiting = waitForRollouts(api, [{ kind: GameServer, name: 'lone' }], { withinMs: 0, progress });
  await expect(waiting).rejects.toMatchObject({ remedy: expect.stringContaining('`kube-up logs lone`') });
});

describe('no match ends without --force', () => {
  test('whatever holds it, and whatever its labels say', async () => {
    const { admin } = cluster;
    const arena = await cluster.arena('held');
    const owner = await admin.create(ConfigMap, { metadata: arena.ref('owner') });
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: owner.metadata.uid }];
    await ready([fleetIn(arena, 1)]);
    await admin.patch(Fleet, arena.ref('fleet'), { merge: { metadata: { ownerReferences } } });
    const ref = await allocate(arena);
    await admin.patch(GameServer, ref, { merge: { metadata: { labels: { [LABELS.fleet]: 'other' } } } });
    expect(await listServers(admin, 'held/fleet', {})).toMatchObject([{ name: ref.name, fleet: 'fleet' }]);
    const logging = adminWith({ stream: async ({ path }, onText) => onText(path) });
    const lines: string[] = [];
    await readLogs(logging, 'held/fleet', { follow: false, previous: false, progress }, (line) => lines.push(line));
    expect(lines).toEqual([expect.stringContaining(ref.name)]);

    const holders = manifestsOf(
      document('v1', 'ConfigMap', 'name: owner, namespace: held'),
      document('v1', 'Pod', `name: ${ref.name}, namespace: held`),
      document('v1', 'Node', 'name: held-0'),
      document('v1', 'Namespace', 'name: kube-up-system'),
      document('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'name: gameservers.agones.dev'),
      JSON.stringify((await arena.sets())[0]),
    );
    const targets = [
      ...(await findDescribed(admin, holders, {})),
      ...(await findNamed(admin, ['fleet', ref.name], { namespace: 'held' })),
    ];
    expect(targets).toHaveLength(8);
    for (const target of targets) {
      await expect(deleteObjects(admin, [target], { force: false, dryRun: true, confirm })).rejects.toThrow(
        /has \d+ match(es)? running/,
      );
    }

    const gone = { apiVersion: 'v1', kind: 'ConfigMap', name: 'gone', uid: 'a' };
    for (const text of [
      document('v1', 'Pod', `name: ${ref.name}, namespace: held`, 'spec: { containers: [{ name: game, image: new }] }'),
      document('v1', 'Node', 'name: held-0', 'spec: { taints: [{ key: a, effect: NoExecute }] }'),
      document('v1', 'ConfigMap', `name: owner, namespace: held, ownerReferences: [${JSON.stringify(gone)}]`),
    ]) {
      await expect(apply([text])).rejects.toThrow('has 1 match running');
    }
    expect((await admin.get(Node, { name: 'held-0' })).spec?.taints ?? []).toEqual([]);
  });

  test('a node keeps the labels that its matches select, and the taints that they tolerate', async () => {
    const arena = await cluster.arena('labelled');
    const node = (labels: string, value = 'a') =>
      document(
        'v1',
        'Node',
        `name: labelled-0, labels: { ${labels} }`,
        `spec: { taints: [{ key: k, value: ${value}, effect: NoExecute }] }`,
      );
    await ready([serverIn(arena)]);
    await apply([node('rack: a')]);
    await allocate(arena);
    expect(await outcomes([node('rack: b')])).toEqual(['Node changed']);
    await expect.soft(apply([node('arena: other')], { dryRun: true })).rejects.toThrow('has 1 match running');
    await expect.soft(apply([node('rack: b', 'b')], { dryRun: true })).rejects.toThrow('has 1 match running');
  });

  test('if it starts after the last look, or the look fails', async () => {
    const { admin } = cluster;
    const arena = await cluster.arena('late-match');
    await ready([fleetIn(arena, 1)]);
    const fleet = await findNamed(admin, ['late-match/fleet'], {});
    const blind = adminWith({ list: () => Promise.reject(new KubeApiError({ code: 503 })) });
    await expect(deleteObjects(blind, fleet, { force: false, confirm })).rejects.toThrow('503');

    let match: Promise<Ref> | undefined;
    const afterAllocation = <T>(call: () => Promise<T>) => (match ??= allocate(arena)).then(call);
    const outrun = adminWith({
      patch: (...call) => afterAllocation(() => admin.patch(...call)),
      delete: (...call) => afterAllocation(() => admin.delete(...call)),
    });
    await expect(deleteObjects(outrun, fleet, { force: false, confirm })).rejects.toThrow('has 1 match running');
    const ref = await match!;
    expect((await arena.fleet()).spec.replicas).toBe(1);
    expect(isMatch(await admin.get(GameServer, ref))).toBe(true);

    await admin.patch(GameServer, ref, { merge: { status: { state: 'Ready' } } });
    await deleteObjects(admin, fleet, { force: false, dryRun: true, confirm });
    expect(await exists(Fleet, 'fleet', 'late-match')).toBe(true);
    await deleteObjects(admin, fleet, { force: false, confirm });
    expect(await exists(Fleet, 'fleet', 'late-match')).toBe(false);
  });
});

test('a dry run of delete is refused where the API server would refuse', async () => {
  const found = await findDescribed(cluster.admin, manifestsOf(document('v1', 'Namespace', 'name: kube-public')), {});
  await expect(deleteObjects(cluster.admin, found, { force: false, dryRun: true, confirm })).rejects.toThrow(
    'may not be deleted',
  );
});

test('a controller that is down is named as the cause', async () => {
  const arena = await cluster.arena('absent-controller', 0);
  await cluster.stopController();
  onTestFinished(() => cluster.startController());
  expect(await apply([fleetIn(arena, 1)]).catch(explainAbsentController)).toMatchObject({
    name: 'KubeUpError',
    message: expect.stringContaining('The controller does not answer'),
    remedy: expect.stringContaining('`kube-up logs controller`'),
  });
});

test('a pull secret is one that Kubernetes accepts, and can be renewed', async () => {
  const login = { name: 'ghcr', namespace: 'default', registry: 'ghcr.io', username: 'studio' };
  for (const password of ['old', 'n"e:w']) await storePullSecret(cluster.admin, { ...login, password });
  const { data } = await cluster.admin.get(Secret, login);
  expect(JSON.parse(atob(data!['.dockerconfigjson']!)).auths['ghcr.io'].auth).toBe(btoa('studio:n"e:w'));
});
