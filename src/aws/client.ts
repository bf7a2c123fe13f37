import { type Clock, MINUTE, SECOND } from '../base/clock.js';
import { anySignal } from '../base/signals.js';
import { type Action, type Input, isRead, type Output, serviceOf } from './actions.js';
import { AwsError, hasCode, isMissing, isThrottled, isUncertain } from './errors.js';
import type { Pacer } from './pacing.js';
import { retrying } from './retry.js';

/** How long throttling, server errors and a lost network are waited out. */
export const FAULT_PATIENCE_MS = 45 * SECOND;
/** How long a fresh resource may stay unknown to the next call. */
export const CONSISTENCY_PATIENCE_MS = 2 * MINUTE;
/** AWS refuses the calls of a machine whose clock is further out than this. */
export const CLOCK_SKEW_MS = 15 * MINUTE;

/** Sends one request, once. */
export type Send = <A extends Action>(action: A, input: Input<A>, signal?: AbortSignal) => Promise<Output<A>>;

export interface Link {
  readonly region: string;
  readonly clock: Clock;
  readonly pacer: Pacer;
  readonly send: Send;
}

export interface Manner {
  /** Ends waits and reads. A change that has been sent is heard out, so that its result is not lost. */
  readonly signal?: AbortSignal;
  /** Awaited before each attempt at a change, and may refuse it by throwing. */
  readonly beforeChange?: () => Promise<void>;
  /** Awaited before each attempt at a create that has no token. A repeat follows one that may have worked. */
  readonly beforeCreate?: (isRepeat: boolean) => Promise<void>;
  /** Cuts every retry short. */
  readonly patienceMs?: number;
}

export interface CallOptions {
  /** The refusals that mean AWS has yet to catch up with an earlier call. */
  readonly notYet?: (error: unknown) => boolean;
  /** For a call that would make a twin if repeated: it is repeated only when it surely had no effect. */
  readonly unrepeatable?: boolean;
  /** For a change that must not land late: the signal breaks it off. */
  readonly isAbortable?: boolean;
  readonly beforeAttempt?: () => Promise<void> | undefined;
}

/** For a call that names something just made. */
export const ON_FRESH_IDS: CallOptions = { notYet: isMissing };

/** AWS in one region: paced, retried, and with errors that explain themselves. */
export class Aws {
  readonly region: string;
  readonly clock: Clock;

  constructor(
    private readonly link: Link,
    readonly manner: Manner = {},
  ) {
    this.region = link.region;
    this.clock = link.clock;
  }

  /** The same connections and rate limits, in another manner. */
  with(manner: Manner): Aws {
    return new Aws(this.link, { ...this.manner, ...manner });
  }

  call<A extends Action>(action: A, input: Input<A>, options: CallOptions = {}): Promise<Output<A>> {
    const { notYet, unrepeatable, isAbortable, beforeAttempt } = options;
    const { signal, beforeChange } = this.manner;
    const patienceWith = (error: unknown): number => {
      // A name that does not resolve at the very first call is a mistyped region or endpoint.
      if (serviceOf(action) === 'sts' && hasCode(error, 'ENOTFOUND')) return 0;
      // Each of these attempts has taken long already.
      if (hasCode(error, 'TimeoutError') && !unrepeatable) return FAULT_PATIENCE_MS / 3;
      if (isThrottled(error) || (isUncertain(error) && !unrepeatable)) return FAULT_PATIENCE_MS;
      return notYet?.(error) ? CONSISTENCY_PATIENCE_MS : 0;
    };
    const changes = !isRead(action) && !('DryRun' in input && input.DryRun);
    let inDoubt = false;
    return this.retry(patienceWith, async () => {
      await this.link.pacer.turn(action, signal);
      await beforeAttempt?.();
      if (changes) await beforeChange?.();
      signal?.throwIfAborted();
      return this.link.send(action, input, changes && !isAbortable ? undefined : signal).catch((cause: unknown) => {
        signal?.throwIfAborted();
        const error = new AwsError(action, cause, inDoubt);
        inDoubt ||= isUncertain(error);
        throw error;
      });
    });
  }

  /** Every page's items. A page may be empty and still have a next one. */
  async pages<A extends Action, T>(
    action: A,
    input: Input<A>,
    itemsOf: (page: Output<A>) => T[] | undefined,
  ): Promise<T[]> {
    const items: T[] = [];
    let next: string | undefined;
    do {
      const page = await this.call(action, { ...input, NextToken: next });
      items.push(...(itemsOf(page) ?? []));
      next = (page as { NextToken?: string }).NextToken;
    } while (next);
    return items;
  }

  /** For what is only good to know: nothing, if `work` fails or takes too long. */
  async briefly<T>(withinMs: number, work: (aws: Aws) => Promise<T>): Promise<T | undefined> {
    const over = new AbortController();
    const cancel = this.clock.after(withinMs, () => over.abort());
    const { signal } = this.manner;
    try {
      return await work(this.with({ signal: anySignal(signal, over.signal) }));
    } catch {
      signal?.throwIfAborted();
      return undefined;
    } finally {
      cancel();
      over.abort();
    }
  }

  retry<T>(patienceWith: (error: unknown) => number, work: () => Promise<T>): Promise<T> {
    const { signal, patienceMs = Infinity } = this.manner;
    const capped = (error: unknown): number => Math.min(patienceMs, patienceWith(error));
    return retrying({ clock: this.clock, signal, patienceWith: capped }, work);
  }
}
