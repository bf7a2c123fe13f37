import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import type { ClientRequest } from 'node:http';
import type { Clock } from '../../src/base/clock.js';

interface Timer {
  at: number;
  action: () => void;
}

const LONGEST_SKIP_MS = 500;
// A request that has just been made takes a turn or two of the event loop to reach its socket.
const QUIET_TURNS = 3;
const REQUESTS = 'http.client.request.start';

/**
 * Time that stands still while this process waits for an HTTP reply, and otherwise skips towards the next timer.
 * Minutes of waiting take a moment, and a slow machine cannot make a deadline pass.
 */
export class SkippingClock implements Clock {
  private readonly timers = new Set<Timer>();
  private time = Date.now();
  private inFlight = 0;
  private nextTick?: NodeJS.Timeout;
  private stopped = false;

  private readonly onRequest = (message: unknown) => {
    this.inFlight++;
    (message as { request: ClientRequest }).request.once('close', () => {
      this.inFlight--;
      this.tickIn(QUIET_TURNS);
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
    this.tickIn(QUIET_TURNS);
    return () => void this.timers.delete(timer);
  }

  stop() {
    this.stopped = true;
    clearTimeout(this.nextTick);
    unsubscribe(REQUESTS, this.onRequest);
  }

  private tickIn(turns: number) {
    clearTimeout(this.nextTick);
    if (this.stopped || this.inFlight > 0 || this.timers.size === 0) return;
    this.nextTick = setTimeout(() => (turns > 1 ? this.tickIn(turns - 1) : this.tick()), 1);
  }

  private tick() {
    if (this.inFlight > 0 || this.timers.size === 0) return;
    const next = Math.min(...[...this.timers].map(({ at }) => at));
    this.time = Math.max(this.time, Math.min(Math.ceil(next), this.time + LONGEST_SKIP_MS));
    const due = [...this.timers].filter(({ at }) => at <= this.time);
    for (const timer of due) if (this.timers.delete(timer)) timer.action();
    this.tickIn(due.length > 0 ? QUIET_TURNS : 1);
  }
}
