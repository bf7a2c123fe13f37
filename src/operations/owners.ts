// What belongs to what. This goes by owner references, as Kubernetes' own deletion does: anybody can set a label.
import type { Kind, KubeObject, OwnerReference } from '../base/kube-object.js';
import { ifPresent, type KubeApi, type KubeClient, type Ref } from '../kube/index.js';
import type { FleetMember } from '../reports/servers.js';
import { Pod } from '../resources/core/index.js';
import { Fleet, GameServer, GameServerSet, isMatch, ownerOf, SYSTEM_NAMESPACE } from '../resources/index.js';
import { servedKinds } from './manifests/discovery.js';

export interface Scope {
  /** Every namespace, if absent. */
  readonly namespace?: string;
  /** For a manifest that names none, if `namespace` is absent too. Otherwise that is `default`. */
  readonly usualNamespace?: string;
  readonly signal?: AbortSignal;
}

/** One stored object. */
export interface StoredRef extends Ref {
  readonly kind: Kind;
  readonly uid?: string;
  /** Of a game's pod: its server. */
  readonly serverUid?: string;
}

/** A game server or a fleet, with its owners, their owners, and so on. */
export interface Owned<T extends KubeObject> {
  readonly object: T;
  readonly owners: readonly OwnerReference[];
}

export const isKind = (kind: Pick<KubeObject, 'apiVersion' | 'kind'>, other: Kind): boolean =>
  kind.kind === other.kind && kind.apiVersion === other.apiVersion;

export function storedRef(kind: Kind, object: KubeObject): StoredRef {
  const { name, namespace, uid } = object.metadata;
  const serverUid = isKind(kind, Pod) ? ownerOf(object, GameServer.kind)?.uid : undefined;
  return { kind, name, namespace, uid, serverUid };
}

export async function serversWithFleets(api: KubeApi, scope: Scope): Promise<FleetMember[]> {
  const { items: servers } = await api.list(GameServer, scope);
  // Read second, so that no server's set is too new to be here.
  const { items: sets } = await api.list(GameServerSet, scope);
  const fleets = new Map(sets.map((set) => [set.metadata.uid, ownerOf(set, Fleet.kind)]));
  return servers.map((server) => ({ server, fleet: fleets.get(ownerOf(server, GameServerSet.kind)?.uid) }));
}

/**
 * Every object of the kind that the targets could hold. No owner reaches into another namespace, so a grant for one
 * namespace can read enough. Each owner is read once, whatever its kind.
 */
export async function listOwned<T extends KubeObject>(
  client: KubeClient,
  kind: Kind<T>,
  targets: readonly StoredRef[],
  signal?: AbortSignal,
): Promise<Owned<T>[]> {
  const [first, ...others] = new Set(targets.map(({ namespace }) => namespace));
  const scope = { namespace: others.length === 0 ? first : undefined, signal };
  const parentsByUid = new Map<string, readonly OwnerReference[]>();
  const owned: Owned<T>[] = [];
  for (const object of (await client.list(kind, scope)).items) {
    const { namespace, ownerReferences = [] } = object.metadata;
    const owners = new Map(ownerReferences.map((owner) => [owner.uid, owner]));
    // A map's iteration goes on to what is added meanwhile, and ends on a cycle.
    for (const owner of owners.values()) {
      const parents = parentsByUid.get(owner.uid) ?? (await parentsOf(client, owner, { namespace, signal }));
      parentsByUid.set(owner.uid, parents);
      for (const parent of parents) owners.set(parent.uid, parent);
    }
    owned.push({ object, owners: [...owners.values()] });
  }
  return owned;
}

async function parentsOf(
  client: KubeClient,
  owner: OwnerReference,
  { namespace, signal }: Scope,
): Promise<OwnerReference[]> {
  const isIt = (kind: Kind): boolean => isKind(owner, kind);
  const kind = [GameServerSet, Fleet].find(isIt) ?? (await servedKinds(client, owner.apiVersion, signal)).find(isIt);
  const ref = { name: owner.name, namespace: kind?.namespaced ? namespace : undefined };
  const stored = kind && (await ifPresent(client.get<KubeObject>(kind, ref, { signal })));
  return stored?.metadata.ownerReferences ?? [];
}

export const matchesIn = (target: StoredRef, servers: readonly Owned<GameServer>[]): number =>
  servers.filter((server) => isMatch(server.object) && holds(target, server)).length;

/** Whether the server or fleet would go, or be cut off, with the target. */
export function holds(target: StoredRef, { object, owners }: Owned<GameServer | Fleet>): boolean {
  const { kind, name, uid, serverUid } = target;
  const { metadata } = object;
  if ([uid, serverUid].includes(metadata.uid) || owners.some((owner) => owner.uid === uid)) return true;
  switch (`${kind.apiVersion} ${kind.kind}`) {
    case 'v1 Namespace':
      // The agents, which serve every game's SDK, are in ours.
      return name === metadata.namespace || name === SYSTEM_NAMESPACE;
    case 'v1 Node':
      return isKind(object, GameServer) && (object as GameServer).status.nodeName === name;
    case 'apiextensions.k8s.io/v1 CustomResourceDefinition':
      return [object, ...owners].some(({ apiVersion = '' }) =>
        apiVersion.startsWith(`${name.replace(/^[^.]*\./, '')}/`),
      );
    default:
      return false;
  }
}
