// One program's way to the model of the API server, with all that can go wrong on it.
import { type Clock, SECOND } from '../../../../src/base/clock.js';
import type { Kind, KubeObject } from '../../../../src/base/kube-object.js';
import {
  type CallOptions,
  type DeleteOptions,
  type Draft,
  type KubeApi,
  KubeApiError,
  KubeUnreachableError,
  type ListOptions,
  type Patch,
  type Ref,
  type WatchEvent,
  type WatchOptions,
  type WriteOptions,
} from '../../../../src/kube/index.js';
import type { ApiModel } from './api-model.js';

export const MISHAPS = [
  'refused request',
  'lost reply',
  'slow request',
  'slow reply',
  /** The caller is told that it failed, and it is stored after that. */
  'write that lands late',
  /** Someone else changes the object first. */
  'conflict',
] as const;
export type Mishap = (typeof MISHAPS)[number];

/** What becomes of each request and each event. */
export interface Conditions {
  readonly isCut: () => boolean;
  readonly mishap: () => Mishap | undefined;
  readonly lagMs: (kind: Kind) => number;
  readonly upTo: (ms: number) => number;
  /** Called as a request is sent. What it returns carries the request out. */
  readonly sign: () => <R>(request: () => R) => R;
}

const HOP_MS = 10;
const SLOW_MS = 12 * SECOND;
const TIMEOUT_MS = 30 * SECOND;

const unreachable = () => new KubeUnreachableError('the model', 'no answer');

export class Link implements KubeApi {
  private readonly watches = new Set<() => void>();

  /** Requests travel by the `network`'s clock, so they outlive the program that sent them. */
  constructor(
    private readonly model: ApiModel,
    private readonly clocks: { readonly network: Clock; readonly program: Clock },
    private readonly conditions: Conditions,
  ) {}

  get<T extends KubeObject>(kind: Kind<T>, ref: Ref, options?: CallOptions) {
    return this.send(options, () => this.model.get(kind, ref));
  }

  async list<T extends KubeObject>(kind: Kind<T>, options: ListOptions<T> = {}) {
    const { items, resourceVersion } = await this.send(options, () => this.model.list(kind, options));
    return { items: options.trim ? items.map(options.trim) : items, resourceVersion };
  }

  create<T extends KubeObject>(kind: Kind<T>, object: Draft<T>, options?: WriteOptions) {
    return this.send(options, () => this.model.create(kind, object));
  }

  replace<T extends KubeObject>(kind: Kind<T>, object: T, options?: WriteOptions) {
    const write = () => this.model.replace(kind, object, options?.subresource);
    return this.send(options, write, () => this.meddle(kind, object.metadata));
  }

  patch<T extends KubeObject>(kind: Kind<T>, ref: Ref, patch: Patch, options?: WriteOptions) {
    const write = () => this.model.patch(kind, ref, patch, options?.subresource);
    return this.send(options, write, () => this.meddle(kind, ref));
  }

  apply(): never {
    throw new Error('The model of the API server has no server-side apply');
  }

  delete<T extends KubeObject>(kind: Kind<T>, ref: Ref, options?: DeleteOptions) {
    const write = () => this.model.delete(kind, ref, options);
    return this.send(options, write, () => this.meddle(kind, ref));
  }

  watch<T extends KubeObject>(kind: Kind<T>, options: WatchOptions, onEvent: (event: WatchEvent<T>) => void) {
    const { model, clocks, conditions } = this;
    const { signal } = options;
    return new Promise<void>((resolve, reject) => {
      signal.throwIfAborted();
      const onTheWay: { at: number; arrive: () => void }[] = [];
      const stops: (() => void)[] = [];
      const hangUp = () => stops.splice(0).forEach((stop) => stop());
      const end = (error?: Error) => {
        hangUp();
        onTheWay.length = 0;
        this.watches.delete(cut);
        signal.removeEventListener('abort', abort);
        if (error) reject(error);
        else resolve();
      };
      const abort = () => end(signal.reason as Error);
      const cut = () => (hangUp(), (onTheWay.length = 0), clocks.program.after(1, () => end(unreachable())));
      // What is due together arrives together, as the events of one packet do.
      const receive = () => {
        while (onTheWay[0] && onTheWay[0].at <= clocks.program.now()) onTheWay.shift()!.arrive();
      };
      const post = (arrive: () => void) => {
        // A connection that has lost a packet for good says nothing more.
        if (conditions.isCut()) return hangUp();
        const now = clocks.network.now();
        const at = Math.max(onTheWay.at(-1)?.at ?? 0, now + conditions.upTo(HOP_MS) + conditions.lagMs(kind));
        onTheWay.push({ at, arrive });
        clocks.program.after(at - now, receive);
      };
      const timeOut = () => {
        const object = { metadata: { resourceVersion: `${model.version}` } } as T;
        hangUp();
        post(() => (onEvent({ type: 'BOOKMARK', object }), end()));
      };
      const open = () => {
        try {
          stops.push(clocks.network.after(options.timeoutSeconds * SECOND, timeOut));
          const stop = model.watch(kind, options, options.resourceVersion, (event) => post(() => onEvent(event)));
          stops.push(stop);
        } catch (error) {
          hangUp();
          post(() => end(error as Error));
        }
      };
      signal.addEventListener('abort', abort);
      this.watches.add(cut);
      if (conditions.isCut()) clocks.program.after(conditions.upTo(SLOW_MS), () => end(unreachable()));
      else stops.push(clocks.network.after(conditions.upTo(HOP_MS), open));
    });
  }

  /** Events on their way are lost. */
  breakWatches() {
    for (const cut of this.watches) cut();
  }

  private meddle(kind: Kind, ref: Ref) {
    const merge = { metadata: { annotations: { 'example.com/touched': `${this.model.version}` } } };
    if (this.model.find(kind, ref)) this.model.patch(kind, ref, { merge });
  }

  private send<R>({ timeoutMs = TIMEOUT_MS }: CallOptions = {}, request: () => R, meddle?: () => void) {
    const { clocks, conditions } = this;
    return new Promise<R>((resolve, reject) => {
      const giveUp = (ms: number) => void clocks.program.after(Math.min(ms, timeoutMs), () => reject(unreachable()));
      if (conditions.isCut()) return giveUp(conditions.upTo(TIMEOUT_MS));
      const mishap = conditions.mishap();
      const there = conditions.upTo(mishap === 'slow request' || mishap === 'write that lands late' ? SLOW_MS : HOP_MS);
      const back = conditions.upTo(mishap === 'slow reply' ? SLOW_MS : HOP_MS);
      const isAnswered = mishap !== 'lost reply' && mishap !== 'write that lands late' && there + back < timeoutMs;
      if (!isAnswered) giveUp(mishap === 'write that lands late' ? back : there + back);
      const signed = conditions.sign();
      clocks.network.after(there, () => {
        let answer: () => void;
        try {
          if (mishap === 'refused request') throw new KubeApiError({ code: 500, message: 'API: etcd is busy' });
          if (mishap === 'conflict') meddle?.();
          const result = signed(request);
          answer = () => resolve(result);
        } catch (error) {
          const refusal = error as Error;
          answer = () => reject(refusal);
        }
        if (isAnswered) clocks.program.after(back, answer);
      });
    });
  }
}
