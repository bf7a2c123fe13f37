import type { Clock } from '../../src/base/clock.js';

interface Timer {
  at: number;
  action: () => void;
}

const settle = () => new Promise((resolve) => setImmediate(resolve));

/** Time that moves only when a test says so. */
export class VirtualClock implements Clock {
  private readonly timers = new Set<Timer>();

  constructor(private time = Date.UTC(2027, 0, 1)) {}

  now() {
    return this.time;
  }

  after(ms: number, action: () => void) {
    const timer = { at: this.time + Math.max(0, ms), action };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  get pendingTimers() {
    return this.timers.size;
  }

  /** Fires each timer that falls due, in order, and lets promises settle after each. */
  async advance(ms: number) {
    const end = this.time + ms;
    for (;;) {
      await settle();
      let next: Timer | undefined;
      for (const timer of this.timers) if (timer.at <= end && (!next || timer.at < next.at)) next = timer;
      if (!next) break;
      this.timers.delete(next);
      this.time = next.at;
      next.action();
    }
    this.time = end;
  }
}
