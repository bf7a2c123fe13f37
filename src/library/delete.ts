import { KubeUpError, UsageError } from '../base/errors.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import type { Confirm } from '../base/progress.js';
import { counted } from '../base/text.js';
import { ifPresent, type KubeClient, type Ref } from '../kube/index.js';
import { Fleet, fleetNameOf, GameServer, isMatch, ownerOf } from '../resources/index.js';
import { locate } from './manifests/locate.js';
import type { Manifest } from './manifests/parse.js';
import { namesOfObject, shortName } from './names.js';
import { likeliest, pickByPrefix } from './prefix.js';
import { type Scope, serversOf } from './servers.js';

export interface Doomed extends Ref {
  readonly kind: Kind;
  readonly uid?: string;
}

const doomed = (kind: Kind, { metadata: { name, namespace, uid } }: KubeObject): Doomed => ({
  kind,
  name,
  namespace,
  uid,
});

const describeObject = (object: Doomed): string => `${object.kind.kind} ${shortName(object)}`;

/** Fleets and game servers, by name. A unique prefix does too, unless nobody will see what it was taken for. */
export async function findNamed(
  client: KubeClient,
  names: readonly string[],
  { unattended, ...scope }: Scope & { readonly unattended?: boolean },
): Promise<Doomed[]> {
  const [{ items: fleets }, servers] = await Promise.all([client.list(Fleet, scope), serversOf(client, scope)]);
  const picked = names.map((typed) => {
    const candidates = likeliest<KubeObject>(typed, [fleets, servers], namesOfObject);
    const object = pickByPrefix('fleet or game server', typed, candidates, namesOfObject);
    // A script that deletes `arena` twice must not take `arena-eu` the second time.
    if (!unattended || namesOfObject(object).includes(typed)) return object;
    throw new UsageError(`Nothing is named ${typed}, and with --yes a name must be whole.`, {
      remedy: `Nothing was deleted. Did you mean ${shortName(object.metadata)}?`,
    });
  });
  return [...new Set(picked)].map((object) => doomed(object.kind === Fleet.kind ? Fleet : GameServer, object));
}

/** The objects of these manifests that the cluster has, last first. */
export async function findDescribed(
  client: KubeClient,
  manifests: readonly Manifest[],
  scope: Scope,
): Promise<Doomed[]> {
  const found: Doomed[] = [];
  for (const { kind, object } of await locate(client, manifests, scope)) {
    const { name, namespace } = object.metadata;
    const stored = name && (await ifPresent(client.get(kind, { name, namespace }, { signal: scope.signal })));
    if (stored) found.unshift(doomed(kind, stored));
  }
  return found;
}

/** Naming a server may end its match. Deleting what holds matches takes `force`. */
export async function deleteObjects(
  client: KubeClient,
  objects: readonly Doomed[],
  { force, confirm, signal }: { readonly force: boolean; readonly confirm: Confirm; readonly signal?: AbortSignal },
): Promise<void> {
  const countMatches = async (): Promise<number[]> => {
    const matches = (await serversOf(client, { signal })).filter(isMatch);
    const counts = objects.map((object) => matches.filter((server) => holds(object, server)).length);
    const busy = objects.findIndex(({ kind }, n) => kind.kind !== GameServer.kind && counts[n]);
    const object = objects[busy];
    if (force || !object) return counts;
    throw new KubeUpError(`${describeObject(object)} has ${counted(counts[busy] ?? 0, 'match', 'matches')} running.`, {
      remedy: 'Nothing was deleted. Scale it to 0 and let them finish, or end them now with --force.',
    });
  };
  if (objects.length === 0) return;
  const counts = await countMatches();
  const lines = objects.map((object, n) => {
    const ending = counts[n] ? `, which ends ${counted(counts[n], 'match', 'matches')}` : '';
    return `  - ${describeObject(object)}${ending}`;
  });
  if (!(await confirm({ lines: ['This deletes:', ...lines], prompt: 'Delete?' }))) {
    throw new KubeUpError('Nothing was deleted.');
  }
  // A match may have started while the question was open.
  await countMatches();
  for (const { kind, uid, ...ref } of objects) {
    await ifPresent(client.delete(kind, ref, { preconditions: { uid }, propagationPolicy: 'Background', signal }));
  }
}

function holds({ kind: { kind }, name, namespace }: Doomed, server: GameServer): boolean {
  if (kind === 'Namespace') return server.metadata.namespace === name;
  if (kind === 'CustomResourceDefinition') return name.endsWith('.agones.dev');
  if (server.metadata.namespace !== namespace) return false;
  if (kind === Fleet.kind) return fleetNameOf(server) === name;
  return kind === GameServer.kind ? server.metadata.name === name : ownerOf(server, kind)?.name === name;
}
