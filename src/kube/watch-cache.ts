import { type Clock, MINUTE, pause, SECOND } from '../base/clock.js';
import { formatDuration } from '../base/duration.js';
import { DeadlineError } from '../base/errors.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { ifPresent, isRemoved, keyOf, type KubeReader, type Query, type Ref, refOf } from './api.js';
import { delayAfter } from './backoff.js';
import { isExpired } from './errors.js';
import { Store } from './store.js';
import { type PendingRequest, Versions } from './versions.js';

export interface CacheMeter {
  listed(ms: number, items: number): void;
  /** Once a watch has ended, in whatever way. */
  watched(ms: number, events: number): void;
}

export interface CacheOptions<T> extends Query {
  readonly clock: Clock;
  /** Drops what nobody reads. Keep name, namespace, uid and resource version, and never `replace` with a part. */
  readonly trim?: (object: T) => T;
  /** Told of each failure. The cache keeps trying by itself. */
  readonly onError?: (error: unknown) => void;
  /** How long a watch may say nothing before its connection is taken for dead: 30 s. */
  readonly silenceMs?: number;
  readonly meter?: CacheMeter;
}

const RETRY = { firstMs: 100, longestMs: 3 * SECOND };
// A watch that ends sooner than this is not opened again at once.
const SHORTEST_WATCH_MS = SECOND;
// A watch that is this far behind our own writes is given up for a new list.
const LONGEST_LAG_MS = 2 * MINUTE;

/** Every object of a kind, kept up to date by a list and then a watch. */
export class WatchCache<T extends KubeObject> extends Store<T> {
  private readonly versions = new Versions<T>();
  private readonly awaitingSync = new Set<() => void>();
  private readonly doubtful = new Set<string>();
  /** Where the next watch starts. Without it, a list comes first. */
  private resourceVersion: string | undefined;
  private listed = false;

  constructor(
    private readonly api: KubeReader,
    readonly kind: Kind<T>,
    private readonly options: CacheOptions<T>,
  ) {
    super((error) => options.onError?.(error));
  }

  /** Whether this run has finished its first list. */
  get hasSynced(): boolean {
    return this.listed;
  }

  synced(signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.listed) return resolve();
      const finish = (): void => {
        this.awaitingSync.delete(finish);
        signal?.removeEventListener('abort', finish);
        if (signal?.aborted) reject(signal.reason as Error);
        else resolve();
      };
      this.awaitingSync.add(finish);
      signal?.addEventListener('abort', finish);
    });
  }

  /** Follows the API server until the signal aborts, through any failure. It can be run again. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, onError } = this.options;
    for (let failures = 0; !signal.aborted;) {
      const started = clock.now();
      try {
        if (this.versions.oldestUnconfirmed < started - LONGEST_LAG_MS) this.resourceVersion = undefined;
        const resourceVersion = (this.resourceVersion ??= await this.list(signal));
        void this.settleDoubts();
        await this.watch(resourceVersion, signal);
      } catch (error) {
        if (isExpired(error)) this.resourceVersion = undefined;
        else if (!signal.aborted) onError?.(error);
      }
      failures = clock.now() - started < SHORTEST_WATCH_MS ? failures + 1 : 0;
      if (failures > 0) await pause(clock, delayAfter(failures, RETRY), signal).catch(() => undefined);
    }
    this.resourceVersion = undefined;
    this.listed = false;
  }

  /** Makes a write, and shows its result at once however late the watch is. The object must match the selectors. */
  track(write: () => Promise<T>): Promise<T> {
    return this.whilePending(async (pending) => {
      const result = await write();
      this.takeIn(pending, result, isRemoved(result));
      return result;
    });
  }

  /** As `track`, for a delete. An object that was gone already is not an error. */
  trackDelete(object: T, remove: () => Promise<T | undefined>): Promise<T | undefined> {
    return this.whilePending(async (pending) => {
      const lingering = await ifPresent(remove());
      this.takeIn(pending, lingering ?? object, !lingering);
      return lingering;
    });
  }

  /** Reads an object from the API server itself, and takes the answer into the cache. */
  refresh(ref: Ref): Promise<T | undefined> {
    return this.whilePending(async (pending) => {
      const key = keyOf(ref);
      const known = this.versions.watchedAt(key);
      const older = this.versions.held(key);
      const fresh = await ifPresent(this.api.get(this.kind, ref));
      this.versions.forget(key, older);
      const read = fresh ?? known;
      // A reply that came in meanwhile may be newer than this read, so it stands until the watch says more.
      if (read && this.versions.held(key).size === 0) this.takeIn(pending, read, !fresh);
      else this.showNewest([key]);
      return fresh;
    });
  }

  private async whilePending<R>(request: (pending: PendingRequest) => Promise<R>): Promise<R> {
    const pending = this.versions.beginRequest();
    try {
      return await request(pending);
    } finally {
      this.versions.endRequest(pending);
    }
  }

  private takeIn(pending: PendingRequest, object: T, removed: boolean): void {
    const key = keyOf(object.metadata);
    const trimmed = removed ? object : this.trim(object);
    const certain = this.versions.replied(pending, trimmed, removed, this.options.clock.now());
    this.showNewest([key]);
    if (certain) return;
    this.doubtful.add(key);
    void this.settleDoubts();
  }

  /** A fresh read is newer than both a list and the reply that crossed it. */
  private async settleDoubts(): Promise<void> {
    for (const key of this.doubtful) {
      this.doubtful.delete(key);
      try {
        await this.refresh(refOf(key));
      } catch (error) {
        this.doubtful.add(key);
        return this.options.onError?.(error);
      }
    }
  }

  private async list(signal: AbortSignal): Promise<string> {
    const { clock, meter, namespace, labelSelector, fieldSelector } = this.options;
    const started = clock.now();
    const older = this.versions.held();
    const trim = (object: T): T => this.trim(object);
    const listing = await this.api.list(this.kind, { namespace, labelSelector, fieldSelector, signal, trim });
    meter?.listed(clock.now() - started, listing.items.length);
    const { touched, doubtful } = this.versions.listed(listing.items, older);
    for (const key of doubtful) this.doubtful.add(key);
    this.showNewest(touched);
    this.listed = true;
    for (const finish of this.awaitingSync) finish();
    return listing.resourceVersion;
  }

  private async watch(resourceVersion: string, signal: AbortSignal): Promise<void> {
    const { clock, meter, namespace, labelSelector, fieldSelector, silenceMs = 30 * SECOND } = this.options;
    signal.throwIfAborted();
    const watching = new AbortController();
    const stop = (): void => watching.abort(signal.reason);
    const started = clock.now();
    let [heardAt, events] = [started, 0];
    const checkSilence = (): void => {
      const left = heardAt + silenceMs - clock.now();
      if (left > 0) cancelCheck = clock.after(left, checkSilence);
      else
        watching.abort(
          new DeadlineError(`The watch of ${this.kind.plural} was silent for ${formatDuration(silenceMs)}.`),
        );
    };
    let cancelCheck = clock.after(silenceMs, checkSilence);
    signal.addEventListener('abort', stop);
    // The server is asked to end the watch before that, so that a quiet cluster is never taken for a dead line.
    const timeoutSeconds = Math.ceil((silenceMs * 2) / 3 / SECOND);
    const options = {
      namespace,
      labelSelector,
      fieldSelector,
      resourceVersion,
      timeoutSeconds,
      signal: watching.signal,
    };
    try {
      await this.api.watch(this.kind, options, ({ type, object }) => {
        heardAt = clock.now();
        if (type !== 'BOOKMARK') {
          events++;
          this.versions.observed(this.trim(object), type === 'DELETED');
          this.showNewest([keyOf(object.metadata)]);
        }
        this.resourceVersion = object.metadata.resourceVersion;
      });
    } finally {
      meter?.watched(clock.now() - started, events);
      cancelCheck();
      signal.removeEventListener('abort', stop);
    }
  }

  private showNewest(keys: Iterable<string>): void {
    this.show(Array.from(keys, (key) => [key, this.versions.newest(key)] as const));
  }

  private trim(object: T): T {
    // Managed fields are often half of an object, and a write that leaves them out keeps them.
    const { managedFields, ...metadata } = object.metadata as T['metadata'] & { managedFields?: unknown };
    const trimmed = { ...object, metadata };
    return this.options.trim ? this.options.trim(trimmed) : trimmed;
  }
}
