// How long a command or the scaler waits for a machine.
import type { Instance } from '../aws/index.js';
import { MINUTE } from '../base/clock.js';

/** For an instance to run, and again from there to Kubernetes on it, with its downloads. */
export const BOOT_MS = 10 * MINUTE;
/** For what was working, and should answer at once. */
export const RETURN_MS = 2 * MINUTE;

/** A machine that has been running for longer than a boot takes has had its time. */
export const patienceWith = ({ launchedAt }: Instance, now: number): number =>
  now - launchedAt > BOOT_MS ? RETURN_MS : BOOT_MS;

/** For the matches on a minion that drains, unless the user gives a deadline. */
export const DEFAULT_DEADLINE_MS = 30 * MINUTE;
