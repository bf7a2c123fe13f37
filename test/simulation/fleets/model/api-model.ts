// The API server, in memory and with no delay. contract.api.test.ts holds it to the real one.
import { type Clock, SECOND } from '../../../../src/base/clock.js';
import type { Kind, KubeObject } from '../../../../src/base/kube-object.js';
import { timestampOf } from '../../../../src/base/timestamp.js';
import {
  type DeleteOptions,
  type Draft,
  isRemoved,
  keyOf,
  KubeApiError,
  type Patch,
  type Query,
  type Ref,
  type WatchEvent,
} from '../../../../src/kube/index.js';
import { Node, Pod } from '../../../../src/resources/core/index.js';
import { Fleet, FleetAutoscaler, GameServerSet } from '../../../../src/resources/index.js';
import { copyOf, isSame, merged, stepped } from './json.js';
import { filterOf } from './selectors.js';

type Stored = KubeObject & { spec?: unknown; status?: unknown };

export interface Change<T = KubeObject> {
  readonly before: T | undefined;
  readonly after: T | undefined;
  readonly version: number;
}

interface Table {
  readonly objects: Map<string, Stored>;
  readonly listeners: Set<(change: Change) => void>;
  log: Change[];
}

const WITH_STATUS_SUBRESOURCE: Kind[] = [Fleet, GameServerSet, FleetAutoscaler, Pod, Node];
const POD_GRACE_SECONDS = 30;

const refusal = (code: number, reason: string, { name }: Ref) =>
  new KubeApiError({ code, reason, message: `API: ${reason} ${name}` });

export class ApiModel {
  version = 1;
  private compactedAt = 0;
  private readonly tables = new Map<Kind, Table>();

  constructor(private readonly clock: Clock) {}

  find<T extends KubeObject>(kind: Kind<T>, ref: Ref) {
    return this.tableOf(kind).objects.get(keyOf(ref)) as T | undefined;
  }

  all<T extends KubeObject>(kind: Kind<T>) {
    return [...this.tableOf(kind).objects.values()] as T[];
  }

  get<T extends KubeObject>(kind: Kind<T>, ref: Ref) {
    const object = this.find(kind, ref);
    if (!object) throw refusal(404, 'NotFound', ref);
    return object;
  }

  list<T extends KubeObject>(kind: Kind<T>, query: Query) {
    const items = this.all(kind).filter(filterOf(query));
    items.sort((a, b) => (keyOf(a.metadata) < keyOf(b.metadata) ? -1 : 1));
    return { items, resourceVersion: `${this.version}` };
  }

  create<T extends KubeObject>(kind: Kind<T>, draft: Draft<T>) {
    const object = copyOf({ apiVersion: kind.apiVersion, kind: kind.kind, ...draft }) as Stored;
    const { metadata } = object;
    metadata.name ||= `${metadata.generateName}${this.version}`;
    if (this.find(kind, metadata)) throw refusal(409, 'AlreadyExists', metadata);
    metadata.uid = `uid-${this.version}`;
    metadata.creationTimestamp = timestampOf(this.clock.now());
    metadata.generation = 1;
    if (WITH_STATUS_SUBRESOURCE.includes(kind) && kind !== (Node as Kind)) {
      object.status = kind === (Pod as Kind) ? { phase: 'Pending' } : undefined;
    }
    return this.commit(kind, undefined, tidied(object)) as T;
  }

  replace<T extends KubeObject>(kind: Kind<T>, object: T, subresource?: string) {
    const before = this.get(kind, object.metadata);
    if ((object.metadata.uid ?? before.metadata.uid) !== before.metadata.uid) {
      throw refusal(409, 'Conflict', before.metadata);
    }
    return this.update(kind, before, copyOf(object), subresource) as T;
  }

  patch<T extends KubeObject>(kind: Kind<T>, ref: Ref, patch: Patch, subresource?: string) {
    if ('strategic' in patch) throw new Error('The model of the API server has no strategic patch');
    const before = this.get(kind, ref);
    const wanted =
      'merge' in patch
        ? merged(before, patch.merge)
        : patch.json.reduce<unknown>((object, step) => stepped(object, step), before);
    return this.update(kind, before, wanted as Stored, subresource) as T;
  }

  delete<T extends KubeObject>(kind: Kind<T>, ref: Ref, { preconditions, gracePeriodSeconds }: DeleteOptions = {}) {
    let object: Stored = this.get(kind, ref);
    const { metadata } = object;
    for (const field of ['uid', 'resourceVersion'] as const) {
      if ((preconditions?.[field] ?? metadata[field]) !== metadata[field]) throw refusal(409, 'Conflict', ref);
    }
    const isPod = kind === (Pod as Kind);
    const firstGrace = isPod && isRunning(object as Pod) ? (gracePeriodSeconds ?? POD_GRACE_SECONDS) : 0;
    // Once a deletion has begun, only a request that names a shorter time hastens it.
    const grace = metadata.deletionTimestamp ? (gracePeriodSeconds ?? Infinity) : firstGrace;
    const isSooner = grace < (metadata.deletionGracePeriodSeconds ?? Infinity);
    if ((isPod || metadata.finalizers) && isSooner) {
      const marks = {
        deletionTimestamp: timestampOf(this.clock.now() + grace * SECOND),
        deletionGracePeriodSeconds: grace,
        generation: metadata.generation! + (metadata.deletionTimestamp ? 0 : 1),
      };
      object = this.commit(kind, object, { ...object, metadata: { ...metadata, ...marks } })!;
    }
    if (object.metadata.deletionTimestamp && !isRemoved(object)) return object as T;
    return this.commit(kind, object, undefined) as undefined;
  }

  /** Tells of what came after a version, and then of each change as it is made. Returns a way to stop. */
  watch<T extends KubeObject>(kind: Kind<T>, query: Query, since: string, onEvent: (event: WatchEvent<T>) => void) {
    if (Number(since) < this.compactedAt) throw refusal(410, 'Expired', { name: kind.plural });
    const matches = filterOf(query);
    const tell = ({ before, after, version }: Change<T>) => {
      const was = before && matches(before);
      if (after && matches(after)) onEvent({ type: was ? 'MODIFIED' : 'ADDED', object: after });
      else if (was) onEvent({ type: 'DELETED', object: atVersion(before, version) });
    };
    const { log } = this.tableOf(kind);
    const missed = log.slice(log.findLastIndex(({ version }) => version <= Number(since)) + 1);
    for (const change of missed) tell(change as Change<T>);
    return this.onChange(kind, tell);
  }

  onChange<T extends KubeObject>(kind: Kind<T>, listener: (change: Change<T>) => void) {
    const { listeners } = this.tableOf(kind);
    listeners.add(listener as (change: Change) => void);
    return () => void listeners.delete(listener as (change: Change) => void);
  }

  /** From now on, a watch cannot start in the past. */
  compact() {
    this.compactedAt = this.version;
    for (const table of this.tables.values()) table.log = [];
  }

  private update(kind: Kind, before: Stored, wanted: Stored, subresource: string | undefined) {
    const { metadata } = before;
    if ((wanted.metadata.resourceVersion ?? metadata.resourceVersion) !== metadata.resourceVersion) {
      throw refusal(409, 'Conflict', metadata);
    }
    const hasOwnStatus = WITH_STATUS_SUBRESOURCE.includes(kind);
    let after: Stored;
    if (subresource === 'status') after = { ...before, status: wanted.status };
    else if (subresource === 'scale') after = merged(before, { spec: { replicas: replicasOf(wanted) } }) as Stored;
    else if (subresource) throw new Error(`The model of the API server has no subresource ${subresource}`);
    else after = tidied({ ...wanted, status: (hasOwnStatus ? before : wanted).status });
    if ((after.metadata.uid ?? metadata.uid) !== metadata.uid) throw refusal(422, 'Invalid', metadata);
    if (metadata.deletionTimestamp && after.metadata.finalizers?.some((name) => !metadata.finalizers?.includes(name))) {
      throw refusal(422, 'Invalid', metadata);
    }
    const { labels, annotations, finalizers, ownerReferences } = after.metadata;
    const isNewGeneration = !isSame(before.spec, after.spec) || (!hasOwnStatus && !isSame(before.status, after.status));
    const generation = metadata.generation! + Number(isNewGeneration);
    after = { ...after, metadata: { ...metadata, labels, annotations, finalizers, ownerReferences, generation } };
    if (isSame(before, after)) return before;
    // The write that takes the last finalizer is answered but not stored.
    return this.commit(kind, before, isRemoved(after) ? undefined : after) ?? after;
  }

  private commit(kind: Kind, before: Stored | undefined, wanted: Stored | undefined) {
    const { objects, log, listeners } = this.tableOf(kind);
    const version = ++this.version;
    const after = wanted && atVersion(wanted, version);
    if (after) objects.set(keyOf(after.metadata), after);
    else objects.delete(keyOf(before!.metadata));
    const change = { before, after, version };
    log.push(change);
    for (const listener of listeners) listener(change);
    return after;
  }

  private tableOf(kind: Kind) {
    let table = this.tables.get(kind);
    if (!table) this.tables.set(kind, (table = { objects: new Map(), listeners: new Set(), log: [] }));
    return table;
  }
}

const replicasOf = ({ spec }: Stored) => (spec as { replicas: number }).replicas;

const isRunning = ({ spec, status }: Pod) =>
  spec.nodeName && status?.phase !== 'Succeeded' && status?.phase !== 'Failed';

const atVersion = <T extends KubeObject>(object: T, version: number): T => ({
  ...object,
  metadata: { ...object.metadata, resourceVersion: `${version}` },
});

/** Metadata keeps no empty map or list. */
function tidied(object: Stored): Stored {
  const metadata = { ...object.metadata };
  for (const field of ['labels', 'annotations', 'finalizers'] as const) {
    if (Object.keys(metadata[field] ?? {}).length === 0) metadata[field] = undefined;
  }
  return { ...object, metadata };
}
