import { type Clock, SECOND } from '../base/clock.js';
import { type Backoff, delayAfter } from './backoff.js';

/** Works from current state. To be run again, it returns a delay in milliseconds, or throws. */
export type Reconcile = (key: string) => Promise<number | undefined | void>;

export interface QueueOptions {
  readonly clock: Clock;
  readonly reconcile: Reconcile;
  /** How many keys run at once. */
  readonly concurrency: number;
  readonly onError: (key: string, error: unknown) => void;
  /** The delays before a failed key runs again: 20 ms, doubling up to 5 s. */
  readonly backoff?: Backoff;
}

const BACKOFF: Backoff = { firstMs: 20, longestMs: 5 * SECOND };
// During an outage every key fails; together they retry no faster than one in this time.
const RETRY_SPACING_MS = 5;

/** Repeat keys collapse, one key never runs twice at once, and a key added while it runs is run again. */
export class WorkQueue {
  private readonly waiting = new Set<string>();
  private readonly running = new Map<string, Promise<void>>();
  private readonly touched = new Set<string>();
  private readonly delayed = new Map<string, { at: number; cancel: () => void }>();
  private readonly failures = new Map<string, number>();
  private nextRetrySlot = 0;
  private open = false;
  private startPending = false;

  constructor(private readonly options: QueueOptions) {}

  add(key: string): void {
    (this.running.has(key) ? this.touched : this.waiting).add(key);
    if (this.startPending) return;
    // Not at once: the caller is often a change handler, with others still to hear of the same change.
    this.startPending = true;
    queueMicrotask(() => {
      this.startPending = false;
      this.startWork();
    });
  }

  /** Of several delays for a key, the one that ends first counts. */
  addAfter(key: string, ms: number): void {
    const { clock } = this.options;
    const at = clock.now() + ms;
    const earlier = this.delayed.get(key);
    if (earlier && earlier.at <= at) return;
    earlier?.cancel();
    const cancel = clock.after(ms, () => {
      this.delayed.delete(key);
      this.add(key);
    });
    this.delayed.set(key, { at, cancel });
  }

  /** Works until the signal aborts, and then finishes what has started. No key is lost, and it can be run again. */
  async run(signal: AbortSignal): Promise<void> {
    if (!signal.aborted) {
      this.open = true;
      this.startWork();
      await new Promise((resolve) => {
        signal.addEventListener('abort', () => resolve((this.open = false)), { once: true });
      });
    }
    await Promise.all(this.running.values());
    for (const [key, { cancel }] of this.delayed) {
      cancel();
      this.waiting.add(key);
    }
    this.delayed.clear();
  }

  private startWork(): void {
    for (const key of this.waiting) {
      if (!this.open || this.running.size >= this.options.concurrency) return;
      this.waiting.delete(key);
      // The key must count as running before its reconciler can add it again.
      const work = Promise.resolve(key).then(() => this.work(key));
      this.running.set(key, work);
    }
  }

  private async work(key: string): Promise<void> {
    try {
      const delay = await this.options.reconcile(key);
      this.failures.delete(key);
      if (delay !== undefined) this.addAfter(key, delay);
    } catch (error) {
      this.addAfter(key, this.retryDelay(key));
      this.options.onError(key, error);
    } finally {
      this.running.delete(key);
      if (this.touched.delete(key)) this.waiting.add(key);
      this.startWork();
    }
  }

  private retryDelay(key: string): number {
    const { clock, backoff = BACKOFF } = this.options;
    const failures = (this.failures.get(key) ?? 0) + 1;
    this.failures.set(key, failures);
    const delay = delayAfter(failures, backoff);
    if (this.delayed.has(key)) return delay;
    this.nextRetrySlot = Math.max(this.nextRetrySlot + RETRY_SPACING_MS, clock.now());
    return Math.max(delay, this.nextRetrySlot - clock.now());
  }
}
