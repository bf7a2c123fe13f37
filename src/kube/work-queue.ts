import { type Clock, SECOND } from '../base/clock.js';
import { type Backoff, delayAfter } from './backoff.js';

/** Works from current state. To be run again, it returns a delay in milliseconds, or throws. */
export type Reconcile = (key: string) => Promise<number | undefined | void>;

export interface QueueLoad {
  readonly waiting: number;
  /** How long each running key has run so far. */
  readonly runningMs: readonly number[];
}

export interface QueueMeter {
  /** Called once, with a way to read the load at any time. */
  follow(load: () => QueueLoad): void;
  added(): void;
  started(waitedMs: number): void;
  failed(): void;
  finished(ms: number): void;
}

export interface QueueOptions {
  readonly clock: Clock;
  readonly reconcile: Reconcile;
  /** How many keys run at once. */
  readonly concurrency: number;
  /** A key starts only when the others that run have run for this long. So they take turns, yet none can stop the rest. */
  readonly staggerMs?: () => number;
  readonly onError: (key: string, error: unknown) => void;
  readonly meter?: QueueMeter;
}

// The delays before a failed key runs again.
const BACKOFF: Backoff = { firstMs: 20, longestMs: 5 * SECOND };
// During an outage every key fails; together they retry no faster than one in this time.
const RETRY_SPACING_MS = 5;

/** Repeat keys collapse, one key never runs twice at once, and a key added while it runs is run again. */
export class WorkQueue {
  /** Each key with the time at which it was added, as in `touched`. */
  private readonly waiting = new Map<string, number>();
  private readonly running = new Map<string, { work: Promise<void>; since: number }>();
  private readonly touched = new Map<string, number>();
  private readonly delayed = new Map<string, { at: number; cancel: () => void }>();
  private readonly failures = new Map<string, number>();
  private nextRetrySlot = 0;
  private open = false;
  private startPending = false;
  private cancelStagger: (() => void) | undefined;

  constructor(private readonly options: QueueOptions) {
    options.meter?.follow(() => ({
      waiting: this.waiting.size + this.touched.size,
      runningMs: Array.from(this.running.values(), ({ since }) => options.clock.now() - since),
    }));
  }

  add(key: string): void {
    this.enqueue(key);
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
    this.cancelStagger?.();
    await Promise.all(Array.from(this.running.values(), ({ work }) => work));
    for (const [key, { cancel }] of this.delayed) {
      cancel();
      this.enqueue(key);
    }
    this.delayed.clear();
  }

  private enqueue(key: string): void {
    const line = this.running.has(key) ? this.touched : this.waiting;
    if (line.has(key)) return;
    line.set(key, this.options.clock.now());
    this.options.meter?.added();
  }

  private startWork(): void {
    for (const [key, addedAt] of this.waiting) {
      if (!this.open || this.running.size >= this.options.concurrency || this.staggers()) return;
      this.waiting.delete(key);
      const since = this.options.clock.now();
      this.options.meter?.started(since - addedAt);
      // The key must count as running before its reconciler can add it again.
      const work = Promise.resolve(key).then(() => this.work(key, since));
      this.running.set(key, { work, since });
    }
  }

  /** Whether the next key must wait for its turn. If so, it is tried again then. */
  private staggers(): boolean {
    const { clock, staggerMs } = this.options;
    if (!staggerMs) return false;
    this.cancelStagger?.();
    const latest = Math.max(...Array.from(this.running.values(), ({ since }) => since));
    const waitMs = Math.min(staggerMs(), latest + staggerMs() - clock.now());
    if (waitMs > 0) this.cancelStagger = clock.after(waitMs, () => this.startWork());
    return waitMs > 0;
  }

  private async work(key: string, since: number): Promise<void> {
    const { clock, meter } = this.options;
    try {
      const delay = await this.options.reconcile(key);
      this.failures.delete(key);
      if (delay !== undefined) this.addAfter(key, delay);
    } catch (error) {
      this.addAfter(key, this.retryDelay(key));
      meter?.failed();
      this.options.onError(key, error);
    } finally {
      this.running.delete(key);
      meter?.finished(clock.now() - since);
      const touchedAt = this.touched.get(key);
      if (touchedAt !== undefined) this.waiting.set(key, touchedAt);
      this.touched.delete(key);
      this.startWork();
    }
  }

  private retryDelay(key: string): number {
    const { clock } = this.options;
    const failures = (this.failures.get(key) ?? 0) + 1;
    this.failures.set(key, failures);
    const delay = delayAfter(failures, BACKOFF);
    if (this.delayed.has(key)) return delay;
    this.nextRetrySlot = Math.max(this.nextRetrySlot + RETRY_SPACING_MS, clock.now());
    return Math.max(delay, this.nextRetrySlot - clock.now());
  }
}
