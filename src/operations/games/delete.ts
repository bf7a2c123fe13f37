import pLimit from 'p-limit';
import { MINUTE, SECOND } from '../../base/clock.js';
import { KubeUpError, UsageError } from '../../base/errors.js';
import type { KubeObject } from '../../base/kube-object.js';
import type { Confirm } from '../../base/progress.js';
import { counted } from '../../base/text.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { ifPresent, isConflict, type KubeClient, pathOf } from '../../kube/index.js';
import { namesOfObject, shortName } from '../../reports/names.js';
import { Fleet, GameServer, isIdle, isReady } from '../../resources/index.js';
import { locate } from '../manifests/locate.js';
import type { Manifest } from '../manifests/parse.js';
import { holds, isKind, listOwned, matchesIn, type Owned, type Scope, storedRef, type StoredRef } from '../owners.js';
import { likeliest, pickByPrefix } from '../prefix.js';

interface DeleteOptions {
  readonly force: boolean;
  readonly dryRun?: boolean;
  readonly confirm: Confirm;
  readonly signal?: AbortSignal;
}

const DELETES_AT_ONCE = 16;

const describeObject = (object: StoredRef): string => `${object.kind.kind} ${shortName(object)}`;

/** Fleets and game servers, by name. A unique prefix does too, unless nobody will see what it was taken for. */
export async function findNamed(
  client: KubeClient,
  names: readonly string[],
  { unattended, ...scope }: Scope & { readonly unattended?: boolean },
): Promise<StoredRef[]> {
  const [{ items: fleets }, { items: servers }] = await Promise.all([
    client.list(Fleet, scope),
    client.list(GameServer, scope),
  ]);
  const picked = names.map((typed) => {
    const candidates = likeliest<KubeObject>(typed, [fleets, servers], namesOfObject);
    const object = pickByPrefix('fleet or game server', typed, candidates, namesOfObject);
    // A script that deletes `arena` twice must not take `arena-eu` the second time.
    if (!unattended || namesOfObject(object).includes(typed)) return object;
    throw new UsageError(`Nothing is named ${typed}, and with --yes a name must be whole.`, {
      remedy: `Nothing was deleted. Did you mean ${shortName(object.metadata)}?`,
    });
  });
  return [...new Set(picked)].map((object) => storedRef(object.kind === Fleet.kind ? Fleet : GameServer, object));
}

/** The objects of these manifests that the cluster has, last first. */
export async function findDescribed(
  client: KubeClient,
  manifests: readonly Manifest[],
  scope: Scope,
): Promise<StoredRef[]> {
  const found: StoredRef[] = [];
  for (const { kind, object } of await locate(client, manifests, scope)) {
    const { name, namespace } = object.metadata;
    const stored = name && (await ifPresent(client.get(kind, { name, namespace }, { signal: scope.signal })));
    if (stored) found.unshift(storedRef(kind, stored));
  }
  return found;
}

/** Deleting a match, or what holds one, takes `force`. A dry run is refused wherever the real one would be. */
export async function deleteObjects(
  client: KubeClient,
  targets: readonly StoredRef[],
  options: DeleteOptions,
): Promise<void> {
  const { force, dryRun, confirm, signal } = options;
  if (targets.length === 0) return;
  const servers = await listOwned(client, GameServer, targets, signal);
  if (!force) refuseMatches(targets, servers, 'Nothing was deleted.');
  for (const { kind, ...ref } of targets) {
    await ifPresent(client.request({ method: 'DELETE', path: pathOf(kind, ref), body: { dryRun: ['All'] }, signal }));
  }
  if (dryRun) return;
  const lines = targets.map((target) => {
    const count = matchesIn(target, servers);
    return `  - ${describeObject(target)}${count ? `, which ends ${counted(count, 'match', 'matches')}` : ''}`;
  });
  if (!(await confirm({ lines: ['This deletes:', ...lines], prompt: 'Delete?' }))) {
    throw new KubeUpError('Nothing was deleted.');
  }
  const remove = async ({ kind, uid, ...ref }: StoredRef): Promise<unknown> =>
    ifPresent(client.delete(kind, ref, { preconditions: { uid }, propagationPolicy: 'Background', signal }));
  if (force) for (const target of targets) await remove(target);
  else await deleteWhenEmpty(client, targets, remove, signal);
}

function refuseMatches(targets: readonly StoredRef[], servers: readonly Owned<GameServer>[], state: string): void {
  for (const target of targets) {
    const count = matchesIn(target, servers);
    if (count === 0) continue;
    const wait = isKind(target.kind, Fleet) ? 'Scale it to 0 and let them finish' : 'Let them finish';
    throw new KubeUpError(`${describeObject(target)} has ${counted(count, 'match', 'matches')} running.`, {
      remedy: `${state} ${wait}, or end them now with --force.`,
    });
  }
}

/**
 * A matchmaker can start a match after any look, and Kubernetes would then delete it with its owner. So each idle
 * server goes first, by a delete that loses to an allocation, while its fleet is at 0 and does not replace it.
 */
async function deleteWhenEmpty(
  client: KubeClient,
  targets: readonly StoredRef[],
  remove: (target: StoredRef) => Promise<unknown>,
  signal?: AbortSignal,
): Promise<void> {
  const heldOf = <T extends GameServer | Fleet>(all: readonly Owned<T>[]): T[] =>
    all.filter((one) => targets.some((target) => holds(target, one))).map(({ object }) => object);
  const resize = ({ metadata: { name, namespace, uid } }: Fleet, replicas: number): Promise<unknown> =>
    ifPresent(
      client.patch(
        Fleet,
        { name, namespace },
        { merge: { metadata: { uid }, spec: { replicas } } },
        { subresource: 'scale' },
      ),
    );

  const fleets = heldOf(await listOwned(client, Fleet, targets, signal));
  const servers = await listOwned(client, GameServer, targets, signal);
  // A match may have started while the question was open.
  refuseMatches(targets, servers, 'Nothing was deleted.');
  const emptied: Fleet[] = [];
  try {
    for (const fleet of fleets) {
      signal?.throwIfAborted();
      emptied.push(fleet);
      await resize(fleet, 0);
    }
    let idle = heldOf(servers).filter(isIdle);
    const seen = new Set(idle.map(({ metadata }) => metadata.uid));
    await waitFor('the idle servers to go', { everyMs: SECOND / 20, withinMs: 2 * MINUTE, signal }, async () => {
      await pLimit(DELETES_AT_ONCE).map(idle, (server) => deleteIfUnchanged(client, server, signal));
      const now = await listOwned(client, GameServer, targets, signal);
      refuseMatches(targets, now, 'It started just now, so only idle servers were deleted.');
      // An autoscaler or a lone set goes on making servers. Those count once they can be allocated.
      idle = heldOf(now).filter((server) => isReady(server) || (isIdle(server) && seen.has(server.metadata.uid)));
      return idle.length === 0 ? done(undefined) : notYet(`${idle.length} are left`);
    });
    for (const target of targets) await remove(target);
  } catch (error) {
    await Promise.allSettled(emptied.map((fleet) => resize(fleet, fleet.spec.replicas)));
    throw error;
  }
}

async function deleteIfUnchanged(client: KubeClient, { metadata }: GameServer, signal?: AbortSignal): Promise<void> {
  try {
    await ifPresent(client.delete(GameServer, metadata, { preconditions: metadata, signal }));
  } catch (error) {
    if (!isConflict(error)) throw error;
  }
}
