import pLimit from 'p-limit';
import { MINUTE, SECOND } from '../../base/clock.js';
import { entryOf } from '../../base/collections.js';
import { badInput, KubeUpError, messageOf, UsageError } from '../../base/errors.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { ifPresent, isForbidden, isNotFound, isTransient, KubeApiError, type KubeClient } from '../../kube/index.js';
import type { FieldPath } from '../../resources/index.js';
import { retryWhile } from '../retry.js';
import { controllingOwner } from './cluster-fields.js';
import { kindFor, servedKinds } from './discovery.js';
import { locate, type Located } from './locate.js';
import { isAllocation, type Manifest, titleOf } from './parse.js';
import { type Applied, write, type WriteOptions } from './write.js';

/** Other objects are refused until these exist, so they go first. */
const PREREQUISITES = ['Namespace', 'CustomResourceDefinition', 'ServiceAccount', 'PriorityClass', 'RuntimeClass'];
const REQUESTS_AT_ONCE = 8;

/** The API server tries every document before it stores any, so one bad document applies nothing. */
export async function applyManifests(
  client: KubeClient,
  manifests: readonly Manifest[],
  options: WriteOptions,
): Promise<Applied[]> {
  const allocation = manifests.find(({ object }) => isAllocation(object));
  if (allocation) {
    throw new UsageError(`${allocation.placeOf(['kind'])}: a GameServerAllocation is a request, and is never stored.`, {
      remedy: 'Nothing was applied. Send it alone, with `kube-up allocate -f FILE`.',
    });
  }
  const rank = ({ kind }: Located): number => PREREQUISITES.concat(kind.kind).indexOf(kind.kind);
  const located = await locate(client, manifests, options);
  const batch = (await withoutOrphans(client, located, options)).sort((a, b) => rank(a) - rank(b));
  const trials = await pLimit(REQUESTS_AT_ONCE).map(batch, (one) => dryRunOf(client, one, batch, options));
  const faults = trials.filter((trial) => typeof trial === 'string');
  if (faults.length > 0) throw badInput(faults, 'Nothing was applied.');
  if (options.dryRun) return trials.filter((trial) => typeof trial !== 'string');

  const applied: Applied[] = [];
  for (const one of batch) {
    try {
      if (!one.isServed) await waitForKind(client, one, options.signal);
      applied.push(await (usesPrerequisite(one, batch) ? writeOnceAdmitted : write)(client, one, options));
    } catch (cause) {
      const soFar = `${applied.length} of ${batch.length} objects were applied. Applying them again is safe.`;
      const remedy = cause instanceof KubeUpError && cause.remedy ? `${soFar} ${cause.remedy}` : soFar;
      throw new KubeUpError(`${one.placeOf([])}: ${titleOf(one.object)}: ${messageOf(cause)}`, { cause, remedy });
    }
  }
  return applied;
}

/** An export also holds the sets, servers and pods of its day. Made again, they would belong to nothing. */
async function withoutOrphans(client: KubeClient, located: Located[], options: WriteOptions): Promise<Located[]> {
  const { progress, signal } = options;
  const kept = await pLimit(REQUESTS_AT_ONCE).map(located, async (one) => {
    const { name, namespace } = one.object.metadata;
    const maker = controllingOwner(one.object);
    if (!maker || (name && (await ifPresent(client.get(one.kind, { name, namespace }, { signal }))))) return [one];
    const why = `it is left out, since its ${maker.kind} makes its own. To have it stand alone, delete its ownerReferences.`;
    progress({ kind: 'notice', text: `${titleOf(one.object)}: ${why}` });
    return [];
  });
  return kept.flat();
}

/** What applying would do, or why it would be refused. */
async function dryRunOf(
  client: KubeClient,
  one: Located,
  batch: readonly Located[],
  options: WriteOptions,
): Promise<Applied | string> {
  const { object, kind } = one;
  const { name = '', namespace } = object.metadata;
  const asNew: Applied = { kind, name, namespace, outcome: 'created' };
  if (!one.isServed) return asNew;
  try {
    return await write(client, one, { ...options, dryRun: true });
  } catch (error) {
    if (!isAboutDocument(error)) throw error;
    const isComing = ({ object: other }: Located): boolean =>
      other.kind === 'Namespace' && other.metadata.name === namespace;
    if (isNotFound(error) && batch.some(isComing) && namespace !== 'kube-public') {
      // A dry run cannot make its namespace, so it is tried in one that is always there and holds next to nothing.
      const moved = { ...one, object: { ...object, metadata: { ...object.metadata, namespace: 'kube-public' } } };
      const trial = await dryRunOf(client, moved, batch, options);
      return typeof trial === 'string' ? trial : asNew;
    }
    // Admission refuses a bare pod whose service account or class is still to come, and says so only in words.
    if (isForbidden(error) && usesPrerequisite(one, batch)) return asNew;
    return `${one.placeOf(pathIn(error))}: ${titleOf(object)}: ${error.message}`;
  }
}

/** A server-side apply answers a mistyped field with a 500, which has no reason, unlike a real failure. */
const isAboutDocument = (error: unknown): error is KubeApiError =>
  error instanceof KubeApiError && (!isTransient(error) || (error.code === 500 && !error.reason));

/** Whether it is a bare pod whose service account or class comes with it. */
function usesPrerequisite({ object }: Located, batch: readonly Located[]): boolean {
  if (object.kind !== 'Pod') return false;
  const spec = (object as { spec?: Record<string, unknown> }).spec;
  const used = {
    ServiceAccount: spec?.serviceAccountName,
    PriorityClass: spec?.priorityClassName,
    RuntimeClass: spec?.runtimeClassName,
  };
  return batch.some(({ object: { kind, metadata } }) => metadata.name && entryOf(used, kind) === metadata.name);
}

/** The field that a refusal is about, from `spec.ports[0].port`. */
function pathIn({ causes, message }: KubeApiError): FieldPath {
  const field = causes[0]?.field ?? /: (\.\S+): /.exec(message)?.[1] ?? '';
  return (field.match(/[^.[\]]+/g) ?? []).map((part) => (/^\d+$/.test(part) ? Number(part) : part));
}

/** Admission looks a pod's account and class up in caches, which trail their writes. */
function writeOnceAdmitted(client: KubeClient, one: Located, options: WriteOptions): Promise<Applied> {
  const waiting = { everyMs: SECOND / 4, withinMs: 15 * SECOND, signal: options.signal };
  return retryWhile(isForbidden, 'the cluster to admit it', waiting, () => write(client, one, options));
}

function waitForKind(client: KubeClient, one: Located, signal?: AbortSignal): Promise<void> {
  const subject = `the cluster to serve the kind ${one.kind.kind}`;
  return waitFor(subject, { everyMs: SECOND / 4, withinMs: MINUTE, signal }, async () =>
    kindFor(one, await servedKinds(client, one.kind.apiVersion, signal)) ? done(undefined) : notYet('it is not listed'),
  );
}
