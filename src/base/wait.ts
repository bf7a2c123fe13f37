import { type Clock, pause, systemClock } from './clock.js';
import { formatDuration } from './duration.js';
import { DeadlineError } from './errors.js';

export type Look<T> = { readonly done: true; readonly value: T } | { readonly done: false; readonly saw: string };

export const done = <T>(value: T): Look<T> => ({ done: true, value });
export const notYet = (saw: string): Look<never> => ({ done: false, saw });

export interface WaitOptions {
  readonly everyMs: number;
  readonly withinMs: number;
  readonly clock?: Clock;
  readonly signal?: AbortSignal;
  /** Shown if the deadline passes. */
  readonly remedy?: string;
  /** Told each time that what is seen changes. */
  readonly onSaw?: (saw: string) => void;
}

/** Looks until it is done. Running out of time is an error that says what was last seen. */
export async function waitFor<T>(
  subject: string,
  { everyMs, withinMs, clock = systemClock, signal, remedy, onSaw }: WaitOptions,
  look: () => Look<T> | Promise<Look<T>>,
): Promise<T> {
  const deadline = clock.now() + withinMs;
  let lastSaw: string | undefined;
  for (;;) {
    signal?.throwIfAborted();
    const seen = await look();
    if (seen.done) return seen.value;
    if (seen.saw !== lastSaw) onSaw?.(seen.saw);
    lastSaw = seen.saw;
    const left = deadline - clock.now();
    if (left <= 0) {
      throw new DeadlineError(`Waited ${formatDuration(withinMs)} for ${subject}. Last seen: ${seen.saw}`, { remedy });
    }
    await pause(clock, Math.min(everyMs, left), signal);
  }
}

/** Lets all the work end, however some of it fails, and then throws the first failure. */
export async function allEnded(work: readonly Promise<unknown>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(work)) if (outcome.status === 'rejected') throw outcome.reason;
}
