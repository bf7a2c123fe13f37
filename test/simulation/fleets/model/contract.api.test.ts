// The simulation proves nothing if its API server is not like the real one. So both are sent the same requests, and
// must give the same replies and the same events.
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { MINUTE, systemClock } from '../../../../src/base/clock.js';
import type { Kind, KubeObject } from '../../../../src/base/kube-object.js';
import { done, notYet, waitFor } from '../../../../src/base/wait.js';
import { isExpired, type KubeApi, KubeApiError, type Query, type WatchEvent } from '../../../../src/kube/index.js';
import { Namespace, Pod } from '../../../../src/resources/core/index.js';
import { CustomResourceDefinition } from '../../../../src/resources/crd.js';
import {
  GameServer,
  gameServerResource,
  GameServerSet,
  gameServerSetResource,
} from '../../../../src/resources/index.js';
import { type ApiServer, startApiServer } from '../../../support/api-server.js';
import { POD_TEMPLATE } from '../../../support/servers.js';
import { ApiModel } from './api-model.js';
import { Link } from './link.js';

let real: ApiServer;
const model = new ApiModel(systemClock);
const modelled = new Link(
  model,
  { network: systemClock, program: systemClock },
  { isCut: () => false, mishap: () => undefined, lagMs: () => 0, upTo: () => 0, sign: () => (request) => request() },
);

beforeAll(async () => {
  real = await startApiServer();
  for (const resource of [gameServerResource, gameServerSetResource]) {
    await real.admin.create(CustomResourceDefinition, resource.crd());
    await waitFor(resource.kind.plural, { everyMs: 100, withinMs: MINUTE }, () =>
      real.admin.list(resource.kind as Kind).then(done, () => notYet('not served')),
    );
  }
});
afterAll(() => real.close());

type Thing = KubeObject & {
  spec?: { replicas?: number };
  status?: { state?: string; phase?: string; readyReplicas?: number };
};

const { spec: serverSpec } = gameServerResource.parse({ metadata: { name: 'a' }, spec: { template: POD_TEMPLATE } });
const SUBJECTS = {
  server: { kind: GameServer, spec: serverSpec, status: { state: 'Ready' }, field: 'status.state=Ready' },
  set: {
    kind: GameServerSet,
    spec: { replicas: 1, scheduling: 'Packed', template: { spec: { template: POD_TEMPLATE } } },
    status: { readyReplicas: 1 },
    field: 'metadata.name=thing',
  },
  'waiting pod': { kind: Pod, spec: POD_TEMPLATE.spec, status: { phase: 'Failed' }, field: 'spec.nodeName=node' },
  'placed pod': {
    kind: Pod,
    spec: { ...POD_TEMPLATE.spec, nodeName: 'node' },
    status: { phase: 'Failed' },
    field: 'spec.nodeName=node',
  },
};
type Subject = keyof typeof SUBJECTS;

interface Scene {
  readonly api: KubeApi;
  readonly kind: Kind<Thing>;
  readonly draft: Thing;
  /** The first reply and the latest. */
  readonly first: Thing;
  readonly last: Thing;
}

const patch = ({ api, kind, draft }: Scene, merge: object, subresource?: string) =>
  api.patch(kind, draft.metadata, { merge }, { subresource });
const labelAt = (scene: Scene, { metadata: { resourceVersion } }: Thing) =>
  patch(scene, { metadata: { resourceVersion, labels: { color: 'blue' } } });
const remove = ({ api, kind, draft }: Scene, options = {}) => api.delete(kind, draft.metadata, options);

const REQUESTS = {
  create: ({ api, kind, draft }) => api.create(kind, draft),
  get: ({ api, kind, draft }) => api.get(kind, draft.metadata),
  label: (scene) => patch(scene, { metadata: { labels: { color: 'red' } } }),
  unlabel: (scene) => patch(scene, { metadata: { labels: { color: null } } }),
  'label the first version': (scene) => labelAt(scene, scene.first),
  'label the last version': (scene) => labelAt(scene, scene.last),
  'patch the first uid': (scene) => patch(scene, { metadata: { uid: scene.first.metadata.uid } }),
  'test the first uid': ({ api, kind, draft, first }) => {
    const isFirst = { op: 'test', path: '/metadata/uid', value: first.metadata.uid } as const;
    const label = { op: 'add', path: '/metadata/labels', value: { color: 'red', unset: undefined } } as const;
    return api.patch(kind, draft.metadata, { json: [isFirst, label] });
  },
  'replace the first version': ({ api, kind, first }) => api.replace(kind, first),
  'replace the last version': ({ api, kind, last }) => api.replace(kind, last),
  'write the status inline': (scene) =>
    patch(scene, { status: scene.kind === GameServer ? { state: 'Allocated' } : scene.draft.status }),
  'write the status': (scene) =>
    patch(scene, { status: scene.draft.status }, scene.kind === GameServer ? undefined : 'status'),
  // The reply is a Scale, which the model does not make and nobody reads.
  scale: async (scene) => {
    if (scene.kind === GameServerSet) await patch(scene, { spec: { replicas: 3 } }, 'scale');
    return scene.api.get(scene.kind, scene.draft.metadata);
  },
  'add a finalizer': (scene) => patch(scene, { metadata: { finalizers: ['example.com/hold'] } }),
  'clear the finalizers': (scene) => patch(scene, { metadata: { finalizers: [] } }),
  delete: (scene) => remove(scene),
  'delete at once': (scene) => remove(scene, { gracePeriodSeconds: 0 }),
  'delete the first uid': (scene) => remove(scene, { preconditions: { uid: scene.first.metadata.uid } }),
  'delete the first version': (scene) => remove(scene, { preconditions: scene.first.metadata }),
  'delete the last version': (scene) => remove(scene, { preconditions: scene.last.metadata }),
} satisfies Record<string, (scene: Scene) => Promise<Thing | undefined>>;
type Request = keyof typeof REQUESTS;

/** Uids and versions are opaque, so each is known by the order in which it was first seen. */
function summariser() {
  const [uids, versions] = [[], []] as [unknown[], unknown[]];
  const rank = (seen: unknown[], value: unknown) => (seen.includes(value) || seen.push(value), seen.indexOf(value));
  return ({ metadata, spec, status }: Thing) => ({
    uid: rank(uids, metadata.uid),
    version: rank(versions, metadata.resourceVersion),
    generation: metadata.generation,
    labels: metadata.labels,
    finalizers: metadata.finalizers,
    deletion: metadata.deletionTimestamp && metadata.deletionGracePeriodSeconds,
    fields: [spec?.replicas, status?.state, status?.phase, status?.readyReplicas],
  });
}

/** What a watch from the past tells before the event of the object called `end`. */
async function eventsOf(api: KubeApi, kind: Kind<Thing>, query: Query, resourceVersion: string) {
  const events: WatchEvent<Thing>[] = [];
  const stop = new AbortController();
  const options = { ...query, resourceVersion, timeoutSeconds: 60, signal: stop.signal };
  const watching = api.watch(kind, options, (event) => {
    if (event.object.metadata.name === 'end') stop.abort();
    else if (event.type !== 'BOOKMARK') events.push(event);
  });
  await expect(watching).rejects.toThrow();
  expect(stop.signal.aborted).toBe(true);
  return events;
}

async function transcriptOf(api: KubeApi, namespace: string, subject: Subject, requests: readonly Request[]) {
  const { kind, field, ...body } = SUBJECTS[subject] as { kind: Kind<Thing>; field: string };
  const draft = { ...body, metadata: { namespace, name: 'thing' } };
  const summarise = summariser();
  const { resourceVersion } = await api.list(kind, { namespace });
  const first = await api.create(kind, draft);
  const transcript: unknown[] = [summarise(first)];
  let last = first;
  for (const request of requests) {
    try {
      const reply = await REQUESTS[request]({ api, kind, draft, first, last });
      last = reply ?? last;
      transcript.push({ request, reply: reply && summarise(reply) });
    } catch (error) {
      if (!(error instanceof KubeApiError)) throw error;
      transcript.push({ request, code: error.code, reason: error.reason });
    }
  }
  const queries: Query[] = [
    {},
    { labelSelector: 'color=red' },
    ...(subject === 'server' || subject === 'placed pod' ? [{ fieldSelector: field }] : []),
  ];
  for (const query of queries) transcript.push((await api.list(kind, { namespace, ...query })).items.map(summarise));
  await api.create(kind, { ...body, metadata: { namespace, name: 'end', labels: { color: 'red' } } });
  for (const query of queries) {
    const events = await eventsOf(api, kind, { namespace, ...query }, resourceVersion);
    transcript.push(events.map(({ type, object }) => ({ type, ...summarise(object) })));
  }
  return transcript;
}

let namespaces = 0;

async function expectAlike(subject: Subject, requests: readonly Request[]) {
  const name = `contract-${++namespaces}`;
  await real.admin.create(Namespace, { metadata: { name } });
  const [ours, theirs] = await Promise.all(
    [modelled, real.admin].map((api) => transcriptOf(api, name, subject, requests)),
  );
  expect(ours).toEqual(theirs);
}

const subjects = Object.keys(SUBJECTS) as Subject[];

test.each<[string, Request[]]>([
  [
    'versions and conflicts',
    ['create', 'label the last version', 'label the first version', 'replace the first version'],
  ],
  ['writes that change nothing', ['unlabel', 'label', 'label', 'replace the last version', 'get']],
  ['selectors', ['label', 'unlabel', 'write the status inline', 'write the status', 'test the first uid']],
  ['subresources', ['write the status inline', 'write the status', 'scale', 'scale']],
  ['preconditions', ['label', 'delete the first version', 'delete the last version', 'get']],
  ['finalizers', ['add a finalizer', 'delete', 'delete', 'label', 'clear the finalizers', 'get']],
  ['graceful deletion', ['delete', 'delete', 'add a finalizer', 'write the status', 'delete', 'delete at once']],
  [
    'a name that is used again',
    ['delete at once', 'label', 'create', 'patch the first uid', 'test the first uid', 'delete the first uid'],
  ],
])('the model and the API server agree on %s', async (_, requests) => {
  for (const subject of subjects) await expectAlike(subject, requests);
});

test('they agree on requests in any order', async () => {
  const requests = fc.array(fc.constantFrom(...(Object.keys(REQUESTS) as Request[])), { minLength: 8, maxLength: 12 });
  await fc.assert(fc.asyncProperty(fc.constantFrom(...subjects), requests, expectAlike), {
    seed: 1,
    numRuns: 20,
    endOnFailure: true,
  });
});

test('both refuse a watch from a version that they have forgotten', async () => {
  model.create(GameServer, { metadata: { namespace: 'default', name: 'any' }, spec: serverSpec, status: {} });
  model.compact();
  const options = { resourceVersion: '1', timeoutSeconds: 60, signal: new AbortController().signal };
  for (const api of [modelled, real.admin]) {
    await expect(api.watch(GameServer, options, () => {})).rejects.toSatisfy(isExpired);
  }
});
