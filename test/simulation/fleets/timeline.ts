import type { Clock } from '../../../src/base/clock.js';

interface Timer {
  readonly at: number;
  action: (() => void) | undefined;
}

export const START = Date.UTC(2027, 0, 1);

// Asked for from a promise, a tick comes after every other promise, and costs far less than a turn of the event loop.
const promisesSettled = () => new Promise((resolve) => process.nextTick(resolve));

/** All the time and all the chance of one history. Nothing that runs on it may wait for anything real. */
export class Timeline implements Clock {
  /** The next one last. */
  private readonly timers: Timer[] = [];
  private time = START;
  private failure: Error | undefined;

  constructor(private state: number) {}

  now() {
    return this.time;
  }

  after(ms: number, action: () => void) {
    const timer: Timer = { at: this.time + Math.max(0, ms), action };
    let place = this.timers.length;
    for (; place > 0 && this.timers[place - 1]!.at <= timer.at; place--) this.timers[place] = this.timers[place - 1]!;
    this.timers[place] = timer;
    return () => void (timer.action = undefined);
  }

  /** From 0 up to 1: a counter, scrambled. */
  readonly random = () => {
    let bits = (this.state = (this.state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };

  /** A delay that is mostly short. */
  upTo(ms: number) {
    return 1 + Math.floor(this.random() ** 2 * ms);
  }

  /** Ends the history from anywhere, even from where the product would catch an error. */
  readonly fail = (error: unknown) => {
    this.failure ??= error instanceof Error ? error : new Error(String(error));
  };

  async advance(ms: number) {
    const end = this.time + ms;
    await Promise.resolve().then(promisesSettled);
    while (!this.failure && (this.timers.at(-1)?.at ?? Infinity) <= end) {
      const { at, action } = this.timers.pop()!;
      if (!action) continue;
      this.time = at;
      action();
      await promisesSettled();
    }
    if (this.failure) throw this.failure;
    this.time = end;
  }
}

/** The clock of one program. Its replies come by it too, so a frozen program hears nothing, and a killed one never. */
export class ProcessClock implements Clock {
  private thawsAt = 0;

  constructor(private readonly timeline: Timeline) {}

  now() {
    return this.timeline.now();
  }

  after(ms: number, action: () => void) {
    const fire = () => {
      const frozenMs = this.thawsAt - this.now();
      if (frozenMs <= 0) action();
      else if (frozenMs < Infinity) cancel = this.timeline.after(frozenMs + this.timeline.upTo(20), fire);
    };
    let cancel = this.timeline.after(ms, fire);
    return () => cancel();
  }

  get isFrozen() {
    return this.thawsAt > this.now();
  }

  freeze(ms: number) {
    this.thawsAt = Math.max(this.thawsAt, this.now() + ms);
  }

  kill() {
    this.freeze(Infinity);
  }
}
