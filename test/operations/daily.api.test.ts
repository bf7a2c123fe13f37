// The daily commands, against a real API server and the real controller.
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import type { Kind } from '../../src/base/kube-object.js';
import type { ProgressEvent, Question } from '../../src/base/progress.js';
import { KubeUnreachableError } from '../../src/kube/errors.js';
import { ifPresent, KubeApiError, type KubeClient, type Ref } from '../../src/kube/index.js';
import { storePullSecret } from '../../src/operations/access/pull-secret.js';
import { readObjects } from '../../src/operations/cluster/status.js';
import { explainAbsentController } from '../../src/operations/failures.js';
import { allocateFromFleet, readAllocation, sendAllocation } from '../../src/operations/games/allocate.js';
import { deleteObjects, findDescribed, findNamed } from '../../src/operations/games/delete.js';
import { listFleets, listServers, scaleFleet } from '../../src/operations/games/fleets.js';
import { readLogs } from '../../src/operations/games/logs.js';
import { waitForRollouts } from '../../src/operations/games/rollout.js';
import { applyManifests } from '../../src/operations/manifests/apply.js';
import { parseManifests } from '../../src/operations/manifests/parse.js';
import { statusReport } from '../../src/reports/status.js';
import type { ClusterReport } from '../../src/reports/types.js';
import { ConfigMap, Namespace, Node, Pod, Secret } from '../../src/resources/core/index.js';
import { Fleet, GameServer, GameServerSet, isMatch, LABELS } from '../../src/resources/index.js';
import type { Arena, GameOptions } from '../support/arena.js';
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

/** The warnings that applying gives. */
async function notices(documents: string[], options = {}) {
  const texts: string[] = [];
  await apply(documents, {
    ...options,
    progress: (event: ProgressEvent) => 'text' in event && texts.push(`${event.text}`),
  });
  return texts;
}
const kubectl = async (words: string, input = '') =>
  (
    await execa(
      'kubectl',
      [
        `--kubeconfig=${cluster.server.kubeconfig}`,
        `--cache-dir=${cluster.server.kubeconfig}.cache`,
        ...words.split(' '),
      ],
      { input },
    )
  ).stdout;
const serverIn = (arena: Arena, game?: GameOptions, labels = {}) =>
  JSON.stringify({
    apiVersion: GameServer.apiVersion,
    kind: 'GameServer',
    metadata: { ...arena.ref('lone'), labels },
    spec: arena.game(game),
  });
const ready = async (documents: string[]) =>
  waitForRollouts(cluster.admin, await apply(documents), { withinMs: 2 * MINUTE, progress });
async function allocate(arena: Arena, labels: Record<string, string> = {}) {
  const request = { metadata: {}, spec: { selectors: [{}], metadata: { labels } } };
  const send = () => sendAllocation(cluster.admin, request, { namespace: arena.namespace });
  return arena.ref((await vi.waitFor(send, { timeout: MINUTE })).gameServerName);
}
/** The admin's client, with some of its calls replaced. */
const adminWith = (calls: Partial<KubeClient>) => Object.assign(Object.create(cluster.admin) as KubeClient, calls);
const confirm = async () => true;
async function statusOf(arena: Arena) {
  const cloudReport = { nodes: arena.nodes.map((id) => ({ id, role: 'minion' })), problems: [] };
  return statusReport(cloudReport as unknown as ClusterReport, await readObjects(cluster.admin, PORTS));
}

describe('as kubectl reads it', () => {
  const WORDS =
    `0o10 0O10 0X1F 0x_1f -0x1F 010 08 0_8 09.5 0b11 0B11 -0b11 0b-11 1_000 1__0 _1 +1 +.5 .5 ._5 .1_0 5. 1e3 1E+3
    1.e3 e5 12e4567 0x 0o8 0x1p3 0xFFFFFFFFFFFFFFFFF 1.10 1.2.3 . .e3 + y N yes On oFF TRUE tRUE ~ Null nULL << = 12:30
    1:20.5 2026-01-02 2026-01-02T03:04:05Z inf .iNF`.split(/\s+/);
  const FORMS = [
    ...WORDS,
    ...[
      '!!binary aMOpbGxv',
      '!!binary |\n    aGVs\n    bG8=',
      '!!str 1',
      '! 1',
      '!!int "0x10"',
      '!!float 1',
      '!!bool "on"',
    ],
    ...[
      '!!null ""',
      '!!timestamp 2026-01-02',
      '!!set { a, b }',
      '!!omap [a: 1]',
      '"\\x41\\u00e9\\N"',
      '>+\n    a\n    b\n',
    ],
    ...['{ a: 1, <<: { a: 2 } }', '{ <<: { a: 2 }, a: 1 }', '{ <<: [{ a: 1 }, { a: 2, b: 2 }] }', '{ "<<": { a: 1 } }'],
    ...['{ <<: { a: 1 }, <<: { a: 2 } }', '[&k key, { *k : 1 }]', '[&a 1, &a 2, *a]', '{ __proto__: { a: 1 } }'],
  ];
  const json = (name: string) =>
    `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "${name}"}, "x": [1e2, "\\/\\ud83c\\udfae"]}`;

  test.each([
    { what: 'YAML', text: configMap('name: a') + FORMS.map((form, n) => `\nx${n}:\n  - ${form}`).join('') },
    { what: 'JSON objects in a row', text: `${json('a')}\n${json('b')}` },
  ])('$what', async ({ text }) => {
    const theirs = await kubectl('patch --local -f - -o json --type merge -p {}', text);
    const objects = JSON.parse(`[${theirs.replaceAll('\n}\n{', '},{')}]`) as unknown[];
    expect(manifestsOf(text).map(({ object }) => object)).toEqual(objects);
  });

  test('the nulls that Go tools and Helm write are stored alike', async () => {
    const text = (name: string) =>
      document(
        Fleet.apiVersion,
        'Fleet',
        `name: ${name}, creationTimestamp: null, labels: null`,
        `status: null
spec:
  strategy:
  template:
    metadata: { creationTimestamp: null, labels: }
    spec:
      health:
      ports:
      template: { metadata: { creationTimestamp: null }, spec: { containers: [{ name: a, image: a, env: }] } }`,
      );
    await kubectl('apply -f -', text('theirs'));
    expect(await outcomes([text('ours')])).toEqual(['Fleet created']);
    expect(await outcomes([text('ours')])).toEqual(['Fleet unchanged']);
    const [theirs, ours] = await Promise.all(
      ['theirs', 'ours'].map((name) => cluster.admin.get(Fleet, { name, namespace: 'default' })),
    );
    expect(ours!.spec).toEqual(theirs!.spec);
    await kubectl('delete fleet ours theirs');
  });

  test.each([
    { apiVersion: 'v1', kind: 'ConfigMap', rest: 'data: { a: , b: c }\nbinaryData:' },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      rest: `spec:
  selector: { matchLabels: { a: b } }
  template: { metadata: { creationTimestamp: null, labels: { a: b }, annotations: }, spec: { containers: [{ name: a, image: a, env: }] } }`,
    },
  ])('so are those of a $kind', async ({ apiVersion, kind, rest }) => {
    await kubectl('apply --server-side -f -', document(apiVersion, kind, 'name: theirs, labels: ', rest));
    await apply([document(apiVersion, kind, 'name: ours, labels: ', rest)]);
    const { items } = JSON.parse(await kubectl(`get ${kind} ours theirs -o json`)) as { items: object[] };
    expect({ ...items[0], metadata: {} }).toEqual({ ...items[1], metadata: {} });
  });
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
    await applyManifests(adminWith({ apply: trailing }), manifests, { progress });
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

describe('a file and what the cluster wrote', () => {
  const STATIC = [{ portPolicy: 'Static' as const, containerPort: 7654, hostPort: 7100 }];
  const essence = async (ref: Ref) => {
    const { metadata, spec, status } = await cluster.admin.get(GameServer, ref);
    const { labels, annotations, finalizers, ownerReferences } = metadata;
    return { labels, annotations, finalizers, ownerReferences, spec, state: status.state, ports: status.ports };
  };

  test.each([
    { policy: 'static', ports: STATIC },
    { policy: 'dynamic', ports: [{ containerPort: 7654 }, { portPolicy: 'Passthrough' as const }] },
  ])('neither the export nor the file of a server with $policy ports undoes its match', async ({ policy, ports }) => {
    const arena = await cluster.arena(policy);
    const file = serverIn(arena, { ports }, { mode: 'idle' });
    await ready([file]);
    const exported = await kubectl(`get gs lone -n ${policy} -o yaml`);
    const ref = await allocate(arena, { mode: 'ranked' });
    const match = await essence(ref);
    for (const text of [exported, file]) {
      expect(await notices([text])).toEqual([expect.stringContaining('stay as they are: metadata.labels[mode]')]);
      expect(await essence(ref)).toEqual(match);
    }
    expect(await notices([serverIn(arena, { ports, image: 'new' })])).toEqual([
      expect.stringContaining('pod that it already has stays'),
    ]);
    const strict = serverIn(arena, { ports, health: { periodSeconds: 1 } });
    await expect(apply([strict])).rejects.toThrow('has 1 match running, which a change of spec.health could end');
    expect(await outcomes([strict], { force: true })).toEqual(['GameServer changed']);
  });

  test('what an earlier apply took over is not taken away', async () => {
    const arena = await cluster.arena('taken');
    const file = serverIn(arena, { ports: STATIC });
    await ready([file]);
    const manifest = JSON.parse(file) as GameServer;
    const metadata = { ...manifest.metadata, annotations: { 'kube-up.dev/served-requests': 'a' } };
    await cluster.admin.apply(
      GameServer,
      { ...manifest, metadata, status: { state: 'Allocated' } },
      { fieldManager: 'kube-up-apply' },
    );
    const before = await essence(metadata);
    await apply([file]);
    expect(await essence(metadata)).toEqual(before);
  });

  test("a whole namespace's export changes no set or server, and brings none back", async () => {
    const { admin } = cluster;
    const arena = await cluster.arena('backup');
    await ready([fleetIn(arena, 1)]);
    const ref = await allocate(arena, { map: 'dust' });
    const exported = await kubectl('get fleet,gss,gs -n backup -o yaml');
    await admin.patch(
      GameServer,
      ref,
      { merge: { metadata: { labels: { map: 'nuke' } } } },
      { fieldManager: 'kube-up-controller' },
    );
    const match = await essence(ref);
    await apply([exported]);
    await apply([exported]);
    expect(await essence(ref)).toEqual(match);

    await cluster.arena('restored', 0);
    const said = await notices([exported.replaceAll('namespace: backup', 'namespace: restored')], { dryRun: true });
    expect(said).toEqual(Array(2).fill(expect.stringContaining('is left out')));

    await arena.scale(0);
    await expect.poll(async () => (await arena.sets())[0]?.spec.replicas).toBe(0);
    const set = (JSON.parse(await kubectl('get gss -n backup -o json')) as { items: GameServerSet[] }).items[0]!;
    await apply([JSON.stringify({ ...set, spec: { ...set.spec, replicas: 9 } })]);
    expect((await admin.get(GameServerSet, set.metadata)).metadata.generation).toBe(set.metadata.generation);
  });

  test('replicas under an autoscaler get a warning', async () => {
    const arena = await cluster.arena('scaled', 0);
    const policy = 'spec: { fleetName: fleet, policy: { type: Buffer, buffer: { bufferSize: 1, maxReplicas: 5 } } }';
    await apply([
      fleetIn(arena, 1),
      document('autoscaling.agones.dev/v1', 'FleetAutoscaler', 'name: auto, namespace: scaled', policy),
    ]);
    expect(await notices([fleetIn(arena, 3)], { dryRun: true })).toEqual([
      expect.stringMatching(/autoscaler auto .* from 1 to 3.* Take replicas out/),
    ]);
    expect(await notices([fleetIn(arena, 3).replace('"replicas":3,', '')])).toEqual([]);
  });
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
