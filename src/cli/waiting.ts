import { MINUTE } from '../base/clock.js';
import type { Flags } from './flags.js';

/** How long to follow a rollout. Nothing without --wait. */
export function waitMs(flags: Flags): number | undefined {
  const timeoutMs = flags.durationMs('timeout') ?? 10 * MINUTE;
  return flags.isOn('wait') ? timeoutMs : undefined;
}

/** For work whose usual end is Ctrl-C, which is then no failure. */
export async function untilInterrupted(signal: AbortSignal, work: () => Promise<unknown>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
