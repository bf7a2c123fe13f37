// The daily commands, against a real API server and the real controller.
import { describe, expect, test } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import type { Kind } from '../../src/base/kube-object.js';
import type { Question } from '../../src/base/progress.js';
import { ifPresent, KubeApiError, type KubeClient } from '../../src/kube/index.js';
import { allocateByName, readAllocation, sendAllocation } from '../../src/library/allocate.js';
import { deleteObjects, findDescribed, findNamed } from '../../src/library/delete.js';
import { applyManifests } from '../../src/library/manifests/apply.js';
import { parseManifests } from '../../src/library/manifests/parse.js';
import { storePullSecret } from '../../src/library/pull-secret.js';
import { waitForRollouts } from '../../src/library/rollout.js';
import { scaleFleet } from '../../src/library/scale.js';
import { listFleets, listServers } from '../../src/library/servers.js';
import { readWorkload, withWorkload } from '../../src/library/workload.js';
import type { ClusterReport } from '../../src/provision/reports.js';
import { ConfigMap, Namespace, Pod, Secret } from '../../src/resources/core/index.js';
import { Fleet } from '../../src/resources/index.js';
import type { Arena } from '../support/arena.js';
import { useGameCluster } from '../support/game-cluster.js';
import { temporaryFile } from '../support/temporary.js';

const PORTS = { portRange: '7000-7003', reservedPorts: ['7003'] };
const cluster = useGameCluster({
  settings: { portRanges: { default: PORTS.portRange }, reservedPorts: PORTS.reservedPorts },
});

const progress = () => undefined;
const manifestsOf = (...documents: string[]) => parseManifests([{ name: 'm.yaml', text: documents.join('\n---\n') }]);
const apply = (documents: string[], options = {}) =>
  applyManifests(cluster.admin, manifestsOf(...documents), { progress, ...options });
const outcomes = async (documents: string[], options = {}) =>
  (await apply(documents, options)).map(({ kind, outcome }) => `${kind.kind} ${outcome}`);
const exists = async (kind: Kind, name: string, namespace?: string) =>
  Boolean(await ifPresent(cluster.admin.get(kind, { name, namespace })));

const document = (apiVersion: string, kind: string, metadata: string, rest = '') =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: { ${metadata} }\n${rest}`;
const configMap = (metadata: string, value = 'a') => document('v1', 'ConfigMap', metadata, `data: { key: ${value} }`);
const fleetIn = (arena: Arena, replicas: number) =>
  JSON.stringify({
    apiVersion: Fleet.apiVersion,
    kind: 'Fleet',
    metadata: arena.ref('fleet'),
    spec: { replicas, template: { spec: arena.game() } },
  });

describe('apply', () => {
  test('says what it created, changed and left, and a dry run stores nothing', async () => {
    expect(await outcomes([configMap('name: one')], { dryRun: true })).toEqual(['ConfigMap created']);
    expect(await outcomes([configMap('name: one')])).toEqual(['ConfigMap created']);
    expect(await outcomes([configMap('name: one')])).toEqual(['ConfigMap unchanged']);
    expect(await outcomes([configMap('name: one', 'b')], { dryRun: true })).toEqual(['ConfigMap changed']);
    expect(await outcomes([configMap('name: one', 'b')])).toEqual(['ConfigMap changed']);
  });

  test.each([
    {
      fault: 'a value that only the API server knows to be bad',
      bad: document('v1', 'Service', 'name: s, namespace: new', 'spec:\n  ports:\n    - port: 70000'),
      message: /^m\.yaml:16: Service s: .*must be between 1 and 65535/,
    },
    {
      fault: 'a mistyped field',
      bad: document('v1', 'Secret', 'name: s', 'dta: {}'),
      message: /^m\.yaml:14: Secret s: .*dta/,
    },
    { fault: 'a number for text', bad: configMap('name: s', '1'), message: /^m\.yaml:14: ConfigMap s: .*string/ },
    {
      fault: 'a mistyped kind',
      bad: document('apps/v1', 'Deplyment', 'name: s'),
      message: /^m\.yaml:12: .*Did you mean Deployment/,
    },
    {
      fault: 'a namespace that nothing makes',
      bad: configMap('name: s, namespace: absent'),
      message: /"absent" not found/,
    },
  ])('$fault in the last document applies nothing', async ({ bad, message }) => {
    const good = [document('v1', 'Namespace', 'name: new'), configMap('name: first')];
    await expect(apply([...good, bad])).rejects.toMatchObject({
      name: 'UsageError',
      message: expect.stringMatching(message),
    });
    expect([await exists(Namespace, 'new'), await exists(ConfigMap, 'first', 'default')]).toEqual([false, false]);
  });

  test('an object may come before the namespace, the definition or the class that it needs', async () => {
    const versions = '[{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]';
    const definition = `spec: { group: a.example, scope: Namespaced, names: { kind: Map, plural: maps }, versions: ${versions} }`;
    const documents = [
      document('a.example/v1', 'Map', 'name: dust'),
      document('v1', 'Pod', 'name: p', 'spec: { priorityClassName: low, containers: [{ name: a, image: a }] }'),
      document('scheduling.k8s.io/v1', 'PriorityClass', 'name: low', 'value: 1'),
      document('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'name: maps.a.example', definition),
      document('v1', 'Namespace', 'name: late'),
    ];
    expect((await outcomes(documents, { namespace: 'late' })).join()).toBe(
      'Namespace created,CustomResourceDefinition created,PriorityClass created,Map created,Pod created',
    );
  });

  test('a pod is sent again while admission has yet to see the class that came with it', async () => {
    const { admin } = cluster;
    let refusals = 1;
    const trailing: KubeClient['apply'] = (kind, object, options) =>
      kind.kind === 'Pod' && !options?.dryRun && refusals-- > 0
        ? Promise.reject(new KubeApiError({ code: 403, reason: 'Forbidden' }))
        : admin.apply(kind, object, options);
    const manifests = manifestsOf(
      document('scheduling.k8s.io/v1', 'PriorityClass', 'name: new', 'value: 2'),
      document('v1', 'Pod', 'name: q', 'spec: { priorityClassName: new, containers: [{ name: a, image: a }] }'),
    );
    await applyManifests(Object.assign(Object.create(admin) as KubeClient, { apply: trailing }), manifests, {
      progress,
    });
    expect(await exists(Pod, 'q', 'default')).toBe(true);
  });

  test('refuses a namespace that contradicts --namespace', async () => {
    await expect(apply([configMap('name: s, namespace: default')], { namespace: 'other' })).rejects.toThrow(
      '--namespace says other',
    );
  });
});

test('a fleet from apply --wait through allocate, scale and status to delete', async () => {
  const { admin } = cluster;
  const arena = await cluster.arena('day');
  const scope = { namespace: 'day' };
  const applied = await apply([fleetIn(arena, 2)]);
  await waitForRollouts(admin, applied, { withinMs: 2 * MINUTE, progress });
  expect(await listFleets(admin, scope)).toMatchObject([{ size: 2, ready: 2, state: 'ready' }]);
  expect(await outcomes([fleetIn(arena, 2)])).toEqual(['Fleet unchanged']);

  const match = await allocateByName(admin, 'fl', {});
  await scaleFleet(admin, await arena.fleet(), 5, progress);
  const nodes = [{ id: arena.nodes[0], role: 'minion' }];
  const status = async () =>
    withWorkload({ nodes, problems: [] } as unknown as ClusterReport, await readWorkload(admin, PORTS));
  await expect.poll(status).toMatchObject({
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

test('a pull secret is one that Kubernetes accepts, and can be renewed', async () => {
  const login = { name: 'ghcr', namespace: 'default', registry: 'ghcr.io', username: 'studio' };
  for (const password of ['old', 'n"e:w']) await storePullSecret(cluster.admin, { ...login, password });
  const { data } = await cluster.admin.get(Secret, login);
  expect(JSON.parse(atob(data!['.dockerconfigjson']!)).auths['ghcr.io'].auth).toBe(btoa('studio:n"e:w'));
});
