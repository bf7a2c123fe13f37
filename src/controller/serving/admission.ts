import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../../base/clock.js';
import { mapValues } from '../../base/collections.js';
import type { KubeObject } from '../../base/kube-object.js';
import { readBodyText } from '../../base/rest-json.js';
import { ADMISSION_PATH, EVICTION_PATH, SERVER_UPDATE_PATHS } from '../../install/endpoints.js';
import { ifPresent, type JsonPatchStep, keyOf, type Ref } from '../../kube/index.js';
import { Pod } from '../../resources/core/index.js';
import { type AdmissionContext, type GameServer, resourceFor } from '../../resources/index.js';
import type { ControllerContext, Handler, Incoming, Part } from '../context.js';
import { evictionRefusalOf } from './evictions.js';
import { reply } from './http.js';
import { invalidStatus } from './invalid.js';
import { keepFromFile, keepFromProgram, type Kept } from './server-updates.js';

// A review holds the object twice, and the API server takes 3 MiB at most.
const LONGEST_REVIEW = 7 * 1024 * 1024;
const READ_POD_MS = 5 * SECOND;

type Stored = KubeObject & { spec?: unknown; status?: unknown };

interface AdmissionRequest {
  readonly uid: string;
  readonly namespace?: string;
  readonly name: string;
  readonly object: Stored;
  readonly oldObject?: Stored | null;
}

function changes(before: Stored, after: Stored): JsonPatchStep[] {
  const fields: [string, (object: Stored) => unknown][] = [
    ['/metadata/labels', ({ metadata }) => metadata.labels],
    ['/metadata/ownerReferences', ({ metadata }) => metadata.ownerReferences],
    ['/metadata/annotations', ({ metadata }) => metadata.annotations],
    ['/metadata/finalizers', ({ metadata }) => metadata.finalizers],
    ['/spec', ({ spec }) => spec],
    ['/status', ({ status }) => status],
  ];
  return fields
    .filter(([, read]) => read(after) !== undefined && !isDeepStrictEqual(read(before), read(after)))
    .map(([path, read]) => ({ op: 'add', path, value: read(after) }));
}

function allowedAs(after: Stored, { uid, object }: AdmissionRequest): object {
  const patch = Buffer.from(JSON.stringify(changes(object, after))).toString('base64');
  return { uid, allowed: true, patchType: 'JSONPatch', patch };
}

/** Refuses the object as the API server itself would, or patches its defaults in. */
function review(request: AdmissionRequest, context: AdmissionContext): object {
  const { uid, object, oldObject } = request;
  const result = resourceFor(object)?.admit(object, { ...context, previous: oldObject ?? undefined });
  if (!result) return { uid, allowed: true };
  if (result.ok) return allowedAs(result.value, request);
  const { name, generateName } = object.metadata;
  const status = { status: 'Failure', ...invalidStatus(object, object, result.problems, name || generateName) };
  return { uid, allowed: false, status };
}

async function requestIn(incoming: Incoming): Promise<AdmissionRequest | undefined> {
  try {
    const { request } = JSON.parse(await readBodyText(incoming, LONGEST_REVIEW)) as {
      request?: Partial<AdmissionRequest>;
    };
    return request?.object?.metadata ? (request as AdmissionRequest) : undefined;
  } catch {
    return undefined;
  }
}

function webhookHandler(respond: (request: AdmissionRequest) => object | Promise<object>): Handler {
  return async (incoming, outgoing) => {
    const request = await requestIn(incoming);
    if (!request) return reply(outgoing, 400, 'expected an AdmissionReview\n');
    const body = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: await respond(request) };
    reply(outgoing, 200, JSON.stringify(body), 'application/json');
  };
}

function serverUpdateHandler(keep: (stored: GameServer, update: GameServer) => Kept): Handler {
  return webhookHandler((request) => {
    const { server, warnings } = keep(request.oldObject as GameServer, request.object as GameServer);
    return { ...allowedAs(server, request), warnings };
  });
}

/**
 * An API server pools its connections to a webhook by the Service's name, whichever controller they lead to. Each one
 * that it kept to a lost master would fail a request.
 */
function closingConnection(handler: Handler): Handler {
  return (incoming, outgoing) => {
    if (incoming.httpVersionMajor === 1) outgoing.setHeader('connection', 'close');
    return handler(incoming, outgoing);
  };
}

export function admissionPart({ api, settings, clock, pods }: ControllerContext): Part {
  const portRanges = Object.keys(settings.portRanges);
  // Only the leader keeps a cache.
  const podAt = async (ref: Ref): Promise<Pod | undefined> =>
    pods.hasSynced ? pods.get(keyOf(ref)) : ifPresent(api.get(Pod, ref, { timeoutMs: READ_POD_MS }));
  const routes: Record<string, Handler> = {
    [ADMISSION_PATH]: webhookHandler((request) => review(request, { portRanges, now: clock.now() })),
    [SERVER_UPDATE_PATHS.file]: serverUpdateHandler(keepFromFile),
    [SERVER_UPDATE_PATHS.program]: serverUpdateHandler(keepFromProgram),
    [EVICTION_PATH]: webhookHandler(async ({ uid, namespace, name }) => {
      const status = evictionRefusalOf(await podAt({ namespace, name }));
      return { uid, allowed: !status, status };
    }),
  };
  return { routes: settings.hasStandbys ? mapValues(routes, closingConnection) : routes };
}
