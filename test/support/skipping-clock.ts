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

const requestIn = (message: unknown) => (message as { request: object }).request;

/**
 * Time that stands still while this process waits for an HTTP reply, and otherwise skips towards the next timer.
 * Minutes of waiting take a moment, and a slow machine cannot make a deadline pass.
 */
export class SkippingClock implements Clock {
  private readonly timers = new Set<Timer>();
  private time = Date.now();
  private readonly inFlight = new Set<object>();
  private nextTick?: NodeJS.Timeout;
  private stopped = false;

  private readonly channels: Record<string, (message: unknown) => void> = {
    'http.client.request.start': (message) => {
      const request = requestIn(message) as ClientRequest;
      this.inFlight.add(request.once('close', () => this.answered(request)));
    },
    // These three tell of `fetch`.
    'undici:request:create': (message) => this.inFlight.add(requestIn(message)),
    'undici:request:trailers': (message) => this.answered(requestIn(message)),
    'undici:request:error': (message) => this.answered(requestIn(message)),
  };

  constructor() {
    for (const [name, listener] of Object.entries(this.channels)) subscribe(name, listener);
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
    for (const [name, listener] of Object.entries(this.channels)) unsubscribe(name, listener);
  }

  private answered(request: object) {
    this.inFlight.delete(request);
    this.tickIn(QUIET_TURNS);
  }

  private tickIn(turns: number) {
    clearTimeout(this.nextTick);
    if (this.stopped || this.inFlight.size > 0 || this.timers.size === 0) return;
    this.nextTick = setTimeout(() => (turns > 1 ? this.tickIn(turns - 1) : this.tick()), 1);
  }

  private tick() {
    if (this.inFlight.size > 0 || this.timers.size === 0) return;
    const next = Math.min(...[...this.timers].map(({ at }) => at));
    this.time = Math.max(this.time, Math.min(Math.ceil(next), this.time + LONGEST_SKIP_MS));
    const due = [...this.timers].filter(({ at }) => at <= this.time);
    for (const timer of due) if (this.timers.delete(timer)) timer.action();
    this.tickIn(due.length > 0 ? QUIET_TURNS : 1);
  }
}
