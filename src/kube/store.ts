import type { KubeObject } from '../base/kube-object.js';
import { keyOf } from './api.js';

/** `before` is absent for a new object, and `after` for one that has gone. */
export type ChangeHandler<T> = (before: T | undefined, after: T | undefined) => void;

export type IndexKeys<T> = (object: T) => string | readonly string[] | undefined;

export interface Index<T> {
  get(indexKey: string): T[];
  /** As `get`, without the copy. Do not hold it across an `await`. */
  values(indexKey: string): Iterable<T>;
  count(indexKey: string): number;
  keys(): Iterable<string>;
}

/** The reading side of a cache. Its objects are shared: never change one. */
export interface View<T> {
  readonly size: number;
  get(key: string): T | undefined;
  values(): Iterable<T>;
  /** Adds an index, which is kept up to date from then on. */
  index(keysOf: IndexKeys<T>): Index<T>;
  /** The handler hears of every later change, once the view shows it. Returns a way to stop that. */
  onChange(handler: ChangeHandler<T>): () => void;
}

class Buckets<T> implements Index<T> {
  private readonly buckets = new Map<string, Map<string, T>>();

  constructor(private readonly keysOf: IndexKeys<T>) {}

  get(indexKey: string): T[] {
    return [...this.values(indexKey)];
  }

  values(indexKey: string): Iterable<T> {
    return this.buckets.get(indexKey)?.values() ?? [];
  }

  count(indexKey: string): number {
    return this.buckets.get(indexKey)?.size ?? 0;
  }

  keys(): Iterable<string> {
    return this.buckets.keys();
  }

  move(key: string, before: T | undefined, after: T | undefined): void {
    const joined = this.indexKeys(after);
    for (const indexKey of this.indexKeys(before)) {
      if (joined.includes(indexKey)) continue;
      const bucket = this.buckets.get(indexKey);
      if (bucket?.delete(key) && bucket.size === 0) this.buckets.delete(indexKey);
    }
    if (after === undefined) return;
    for (const indexKey of joined) {
      this.buckets.set(indexKey, (this.buckets.get(indexKey) ?? new Map<string, T>()).set(key, after));
    }
  }

  private indexKeys(object: T | undefined): readonly string[] {
    const keys = object === undefined ? undefined : this.keysOf(object);
    return typeof keys === 'string' ? [keys] : (keys ?? []);
  }
}

/** Objects by key, with indexes and change handlers. */
export class Store<T extends KubeObject> implements View<T> {
  private readonly objects = new Map<string, T>();
  private readonly indexes: Buckets<T>[] = [];
  private readonly handlers = new Set<ChangeHandler<T>>();

  /** `onHandlerError` keeps one broken handler or index from blinding the others. */
  constructor(private readonly onHandlerError: (error: unknown) => void) {}

  get size(): number {
    return this.objects.size;
  }

  get(key: string): T | undefined {
    return this.objects.get(key);
  }

  values(): Iterable<T> {
    return this.objects.values();
  }

  index(keysOf: IndexKeys<T>): Index<T> {
    const index = new Buckets<T>((object) => this.guarded(() => keysOf(object)));
    for (const object of this.objects.values()) index.move(keyOf(object.metadata), undefined, object);
    this.indexes.push(index);
    return index;
  }

  onChange(handler: ChangeHandler<T>): () => void {
    this.handlers.add(handler);
    return () => void this.handlers.delete(handler);
  }

  /** Makes all the changes, and only then tells the handlers. */
  protected show(entries: Iterable<readonly [key: string, object: T | undefined]>): void {
    const changes: [T | undefined, T | undefined][] = [];
    for (const [key, after] of entries) {
      const before = this.objects.get(key);
      if (after) this.objects.set(key, after);
      else this.objects.delete(key);
      for (const index of this.indexes) index.move(key, before, after);
      // A name that was deleted and used again is two changes.
      if (before && after && before.metadata.uid !== after.metadata.uid) {
        changes.push([before, undefined], [undefined, after]);
      } else if (before?.metadata.resourceVersion !== after?.metadata.resourceVersion) {
        changes.push([before, after]);
      }
    }
    for (const [before, after] of changes) {
      for (const handler of this.handlers) this.guarded(() => handler(before, after));
    }
  }

  private guarded<R>(action: () => R): R | undefined {
    try {
      return action();
    } catch (error) {
      this.onHandlerError(error);
      return undefined;
    }
  }
}
