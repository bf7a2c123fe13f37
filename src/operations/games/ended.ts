import { KubeUpError } from '../../base/errors.js';
import { isNotFound, keyOf, type KubeApi } from '../../kube/index.js';
import { endedReport, failedStartOf, newestFirst } from '../../reports/ended.js';
import { failsToStart } from '../../reports/fleets.js';
import { namesOfObject } from '../../reports/names.js';
import type { EndedServerReport } from '../../reports/types.js';
import { EndedServer, Fleet } from '../../resources/index.js';
import { listIfReadable } from '../optional-kinds.js';
import type { Scope } from '../owners.js';
import { pickByPrefix } from '../prefix.js';

export const endedIfKept = (api: KubeApi, scope: Scope, fieldSelector?: string): Promise<EndedServer[]> =>
  listIfReadable(api, EndedServer, { ...scope, fieldSelector });

/** The records that explain why these fleets fail to start. With no such fleet, nothing is read. */
export async function failedStartsOf(
  api: KubeApi,
  fleets: readonly Fleet[],
  signal?: AbortSignal,
): Promise<EndedServer[]> {
  const lists = fleets
    .filter(failsToStart)
    .map(({ metadata: { name, namespace } }) =>
      endedIfKept(api, { namespace, signal }, `spec.fleet=${name},spec.outcome=failed`),
    );
  return (await Promise.all(lists)).flat();
}

export async function lastFailedStart(
  api: KubeApi,
  fleet: Fleet,
  signal?: AbortSignal,
): Promise<EndedServerReport | undefined> {
  return failedStartOf(fleet, await failedStartsOf(api, [fleet], signal));
}

/** One for each name in each namespace, with the first that has it. */
export function distinct<T extends { readonly metadata: { name: string; namespace?: string } }>(all: T[]): T[] {
  const byName = new Map<string, T>();
  for (const one of all) {
    const key = keyOf(one.metadata);
    if (!byName.has(key)) byName.set(key, one);
  }
  return [...byName.values()];
}

/** Newest first. The fleet may have been deleted. */
export async function listEnded(
  api: KubeApi,
  typedFleet: string | undefined,
  scope: Scope,
): Promise<EndedServerReport[]> {
  const { items } = await api.list(EndedServer, scope).catch((cause: unknown) => {
    if (!isNotFound(cause)) throw cause;
    throw new KubeUpError("This cluster's controller is of an earlier release, and remembers no ended servers.", {
      cause,
      remedy: 'Run `kube-up up`, which upgrades it.',
    });
  });
  const ended = items.map(endedReport).sort(newestFirst);
  if (typedFleet === undefined) return ended;
  const former = ended.flatMap(({ fleet, namespace }) => (fleet ? [{ metadata: { name: fleet, namespace } }] : []));
  const fleets = distinct([...(await api.list(Fleet, scope)).items, ...former]);
  const { metadata } = pickByPrefix('fleet', typedFleet, fleets, namesOfObject);
  return ended.filter(({ fleet, namespace }) => fleet === metadata.name && namespace === metadata.namespace);
}
