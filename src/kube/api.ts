import type { Kind, KubeObject, ObjectMeta } from '../base/kube-object.js';
import { isNotFound } from './errors.js';

/** Names one object. An object's `metadata` is one. */
export interface Ref {
  readonly name: string;
  readonly namespace?: string;
}

/** An object that is not stored yet, and may have `generateName` in place of a name. */
export type Draft<T extends KubeObject> = Omit<T, 'metadata'> & { metadata: Partial<ObjectMeta> };

export interface CallOptions {
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
}

export interface Query {
  /** Every namespace, if absent. */
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
}

export interface WriteOptions extends CallOptions {
  readonly subresource?: string;
  readonly dryRun?: boolean;
  readonly fieldManager?: string;
  readonly fieldValidation?: 'Strict' | 'Warn' | 'Ignore';
  /** Given each warning that the API server sends with its reply. */
  readonly onWarning?: (text: string) => void;
}

export interface ApplyOptions extends WriteOptions {
  /** Takes over fields that another manager set. True unless said otherwise. */
  readonly force?: boolean;
}

export interface DeleteOptions extends CallOptions {
  /** The delete fails with a conflict unless the object still has these. */
  readonly preconditions?: { readonly uid?: string; readonly resourceVersion?: string };
  readonly gracePeriodSeconds?: number;
  readonly propagationPolicy?: 'Background' | 'Foreground' | 'Orphan';
}

export interface JsonPatchStep {
  readonly op: 'add' | 'remove' | 'replace' | 'test';
  readonly path: string;
  readonly value?: unknown;
}

/** A merge or strategic patch that holds `metadata.resourceVersion` is checked against it, like a replace. */
export type Patch =
  { readonly merge: object } | { readonly strategic: object } | { readonly json: readonly JsonPatchStep[] };

export interface Listing<T> {
  readonly items: T[];
  readonly resourceVersion: string;
}

export interface ListOptions<T> extends Query, CallOptions {
  /** Applied page by page, so that a long list is never held whole. */
  readonly trim?: (object: T) => T;
}

export interface WatchOptions extends Query {
  readonly resourceVersion: string;
  /** When the API server should end the watch. */
  readonly timeoutSeconds: number;
  readonly signal: AbortSignal;
}

export interface WatchEvent<T> {
  /** A bookmark's object holds only a resource version. */
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: T;
}

/** One HTTP request, once its answer has begun. */
export interface Exchange {
  readonly method: string;
  readonly path: string;
  /** Absent if no answer came. */
  readonly code?: number;
  readonly ms: number;
}

/** What reconcilers need of Kubernetes. Failures are the errors of errors.ts. */
export interface KubeApi {
  get<T extends KubeObject>(kind: Kind<T>, ref: Ref, options?: CallOptions): Promise<T>;
  /** Every page, as of one moment no earlier than the call. */
  list<T extends KubeObject>(kind: Kind<T>, options?: ListOptions<T>): Promise<Listing<T>>;
  create<T extends KubeObject>(kind: Kind<T>, object: NoInfer<Draft<T>>, options?: WriteOptions): Promise<T>;
  /** Fails with a conflict unless the object's resource version is still the stored one. */
  replace<T extends KubeObject>(kind: Kind<T>, object: NoInfer<T>, options?: WriteOptions): Promise<T>;
  patch<T extends KubeObject>(kind: Kind<T>, ref: Ref, patch: Patch, options?: WriteOptions): Promise<T>;
  /** Server-side apply. */
  apply<T extends KubeObject>(
    kind: Kind<T>,
    object: KubeObject & Partial<NoInfer<T>>,
    options?: ApplyOptions,
  ): Promise<T>;
  /** Returns the object if a finalizer or a grace period keeps it for now, and nothing if it is gone. */
  delete<T extends KubeObject>(kind: Kind<T>, ref: Ref, options?: DeleteOptions): Promise<T | undefined>;
  /** Resolves when the API server ends the watch, and rejects when it breaks, expires or is aborted. */
  watch<T extends KubeObject>(
    kind: Kind<T>,
    options: WatchOptions,
    onEvent: (event: WatchEvent<T>) => void,
  ): Promise<void>;
  /** Only where calls go over HTTP. It takes the place of an earlier listener. */
  onExchange?(listener: (exchange: Exchange) => void): void;
}

export type KubeReader = Pick<KubeApi, 'get' | 'list' | 'watch'>;

/** `namespace/name`, or the name alone: the key of caches and work queues. */
export const keyOf = ({ namespace, name }: Ref): string => (namespace ? `${namespace}/${name}` : name);

export function refOf(key: string): Ref {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** The call's result, or nothing if its object does not exist: `await ifPresent(api.get(Node, { name }))`. */
export async function ifPresent<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}

/** Whether the object that a write returned was removed by that write. */
export function isRemoved({ metadata }: KubeObject): boolean {
  return (
    metadata.deletionTimestamp !== undefined &&
    metadata.deletionGracePeriodSeconds === 0 &&
    !metadata.finalizers?.length
  );
}
