import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { ClientRequest } from 'node:http';
import type { Clock } from '../../src/base/clock.js';

interface Timer {
  at: number;
  action: () => void;
}

const LONGEST_SKIP_MS = 500;
const REQUESTS = 'http.client.request.start';

/**
 * Time that stands still while this process waits for an HTTP reply, and otherwise skips towards the next timer.
 * Minutes of waiting take a moment, and a slow machine cannot make a deadline pass.
 */
export class SkippingClock implements Clock {
  private readonly timers = new Set<Timer>();
  private readonly ticker = setInterval(() => this.tick(), 1);
  private time = Date.now();
  private inFlight = 0;
  private quietTicks = 0;

  private readonly onRequest = (message: unknown) => {
    this.inFlight++;
    (message as { request: ClientRequest }).request.once('close', () => {
      this.inFlight--;
      this.quietTicks = 0;
    });
  };

  constructor() {
    subscribe(REQUESTS, this.onRequest);
  }

  now() {
    return this.time;
  }

  after(ms: number, action: () => void) {
    const timer = { at: this.time + Math.max(0, ms), action };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  stop() {
    clearInterval(this.ticker);
    unsubscribe(REQUESTS, this.onRequest);
  }

  private tick() {
    // A request that has just been made takes a turn or two of the event loop to reach its socket.
    if (this.inFlight > 0 || this.timers.size === 0 || ++this.quietTicks < 3) return;
    const next = Math.min(...[...this.timers].map(({ at }) => at));
    this.time = Math.max(this.time, Math.min(Math.ceil(next), this.time + LONGEST_SKIP_MS));
    for (const timer of [...this.timers]) {
      if (timer.at > this.time || !this.timers.delete(timer)) continue;
      this.quietTicks = 0;
      timer.action();
    }
  }
}
