import pRetry from 'p-retry';
import { type Clock, pause, SECOND } from '../base/clock.js';

const FIRST_DELAY_MS = SECOND / 2;
const LONGEST_DELAY_MS = 5 * SECOND;

export interface Retrying {
  readonly clock: Clock;
  readonly signal?: AbortSignal;
  /** How long to keep trying while the work fails in this way. Zero gives up at once. */
  readonly patienceWith: (error: unknown) => number;
}

/** Repeats `work` with growing, jittered pauses. Each kind of failure has its own deadline, from its first sight. */
export function retrying<T>({ clock, signal, patienceWith }: Retrying, work: () => Promise<T>): Promise<T> {
  const deadlines = new Map<number, number>();
  // The pauses are ours. p-retry's would overrun a deadline, on which the wait for an unanswered launch relies. Only its
  // signal ends them, and with that it drops the reply to a change that was under way.
  return pRetry(work, {
    retries: Infinity,
    minTimeout: 0,
    maxTimeout: 0,
    factor: 1,
    async shouldRetry({ error, attemptNumber }) {
      const patienceMs = patienceWith(error);
      const deadline = deadlines.get(patienceMs) ?? clock.now() + patienceMs;
      deadlines.set(patienceMs, deadline);
      const leftMs = deadline - clock.now();
      if (leftMs <= 0) return false;
      const delayMs = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** (attemptNumber - 1));
      await pause(clock, Math.min(leftMs, delayMs * (0.5 + Math.random() / 2)), signal);
      return true;
    },
  });
}
