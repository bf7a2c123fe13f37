// What belongs to what. This goes by owner references, as Kubernetes' own deletion does: anybody can set a label.
import type { Kind, KubeObject, OwnerReference } from '../base/kube-object.js';
import { ifPresent, type KubeApi, type KubeClient, type Ref } from '../kube/index.js';
import { Pod } from '../resources/core/index.js';
import { Fleet, GameServer, GameServerSet, ownerOf, SYSTEM_NAMESPACE } from '../resources/index.js';
import { servedKinds } from './manifests/discovery.js';

export interface Scope {
  /** Every namespace, if absent. */
  readonly namespace?: string;
  readonly signal?: AbortSignal;
}

export interface FleetMember {
  readonly server: GameServer;
  readonly fleet: OwnerReference | undefined;
}

/** One stored object. */
export interface Target extends Ref {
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

export function targetOf(kind: Kind, object: KubeObject): Target {
  const { name, namespace, uid } = object.metadata;
  return {
    kind,
    name,
    namespace,
    uid,
    serverUid: isKind(kind, Pod) ? ownerOf(object, GameServer.kind)?.uid : undefined,
  };
}

export async function serversWithFleets(api: KubeApi, scope: Scope): Promise<FleetMember[]> {
  const { items: servers } = await api.list(GameServer, scope);
  // Read second, so that no server's set is too new to be here.
  const { items: sets } = await api.list(GameServerSet, scope);
  const fleets = new Map(sets.map((set) => [set.metadata.uid, ownerOf(set, Fleet.kind)]));
  return servers.map((server) => ({ server, fleet: fleets.get(ownerOf(server, GameServerSet.kind)?.uid) }));
}

/** Reads owners of any kind, each of them once. Make one for each look at the cluster. */
export class Owners {
  private readonly parents = new Map<string, readonly OwnerReference[]>();

  constructor(
    private readonly client: KubeClient,
    private readonly signal?: AbortSignal,
  ) {}

  async list<T extends KubeObject>(kind: Kind<T>): Promise<Owned<T>[]> {
    const owned: Owned<T>[] = [];
    for (const object of (await this.client.list(kind, { signal: this.signal })).items) {
      const { namespace, ownerReferences = [] } = object.metadata;
      const owners = new Map(ownerReferences.map((owner) => [owner.uid, owner]));
      // A map's iteration goes on to what is added meanwhile, and ends on a cycle.
      for (const owner of owners.values()) {
        for (const parent of await this.parentsOf(owner, namespace)) owners.set(parent.uid, parent);
      }
      owned.push({ object, owners: [...owners.values()] });
    }
    return owned;
  }

  private async parentsOf(owner: OwnerReference, namespace?: string): Promise<readonly OwnerReference[]> {
    const { client, signal } = this;
    const known = this.parents.get(owner.uid);
    if (known) return known;
    const isIt = (kind: Kind): boolean => isKind(owner, kind);
    const kind = [GameServerSet, Fleet].find(isIt) ?? (await servedKinds(client, owner.apiVersion, signal)).find(isIt);
    const ref = { name: owner.name, namespace: kind?.namespaced ? namespace : undefined };
    const stored = kind && (await ifPresent(client.get<KubeObject>(kind, ref, { signal })));
    const parents = stored?.metadata.ownerReferences ?? [];
    this.parents.set(owner.uid, parents);
    return parents;
  }
}

/** Whether the server or fleet would go, or be cut off, with the target. */
export function holds(target: Target, { object, owners }: Owned<GameServer | Fleet>): boolean {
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
