import type { Kind, KubeObject } from '../../src/base/kube-object.js';
import { type KubeApi, KubeApiError, type Ref, type WatchEvent, type WatchOptions } from '../../src/kube/index.js';

export interface Thing extends KubeObject {
  /** Grows with every write, so that a test can tell which version is newer. */
  step: number;
  color?: string;
}

export const Thing: Kind<Thing> = { apiVersion: 'v1', kind: 'Thing', plural: 'things', namespaced: false };

export const settle = () => new Promise((resolve) => setImmediate(resolve));

/** A store whose watch delivers only when told to. Its resource versions are in no order, as they may be. */
export class LateApi {
  readonly stored = new Map<string, Thing>();
  readonly calls: string[] = [];
  failure: Error | undefined;
  /** Lists wait for this before they answer. */
  listGate: Promise<unknown> | undefined;
  /** And reads for this. */
  readGate: Promise<unknown> | undefined;
  private readonly history: WatchEvent<Thing>[] = [];
  private watcher:
    { at: number; onEvent: (event: WatchEvent<Thing>) => void; end: (error?: Error) => void } | undefined;

  get api() {
    return this as unknown as KubeApi;
  }

  put(name: string, color?: string): Thing {
    const step = this.history.length + 1;
    const uid = this.stored.get(name)?.metadata.uid ?? `uid-${step}`;
    const object = { metadata: { name, uid, resourceVersion: versionAt(step) }, step, color };
    this.history.push({ type: this.stored.has(name) ? 'MODIFIED' : 'ADDED', object });
    this.stored.set(name, object);
    return object;
  }

  remove(name: string): undefined {
    const last = this.stored.get(name);
    if (!last) return;
    const metadata = { ...last.metadata, resourceVersion: versionAt(this.history.length + 1) };
    this.history.push({ type: 'DELETED', object: { ...last, metadata } });
    this.stored.delete(name);
  }

  deliver(events = Infinity) {
    for (let n = 0; n < events && this.watcher && this.watcher.at < this.history.length; n++) {
      this.watcher.onEvent(this.history[this.watcher.at++]!);
    }
  }

  endWatch(error?: Error) {
    this.watcher?.end(error);
  }

  expireWatch() {
    this.endWatch(new KubeApiError({ code: 410 }));
  }

  async get(_kind: Kind, { name }: Ref) {
    const object = this.stored.get(name);
    await this.readGate;
    if (!object) throw new KubeApiError({ code: 404 });
    return object;
  }

  async list(_kind: Kind, { trim }: { trim: (thing: Thing) => Thing }) {
    this.calls.push('list');
    if (this.failure) throw this.failure;
    const listing = { items: [...this.stored.values()].map(trim), resourceVersion: versionAt(this.history.length) };
    await this.listGate;
    return listing;
  }

  watch(_kind: Kind, { resourceVersion, signal }: WatchOptions, onEvent: (event: WatchEvent<Thing>) => void) {
    this.calls.push('watch');
    return new Promise<void>((resolve, reject) => {
      if (this.failure) throw this.failure;
      const end = (error?: Error) => {
        this.watcher = undefined;
        if (error) reject(error);
        else resolve();
      };
      this.watcher = { at: Number(resourceVersion.split('-')[1]), onEvent, end };
      signal.addEventListener('abort', () => end(signal.reason as Error));
    });
  }
}

const versionAt = (step: number) => `${(step * 7) % 10}-${step}`;
