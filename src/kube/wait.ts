import { type Clock, MINUTE, SECOND } from '../base/clock.js';
import { messageOf } from '../base/errors.js';
import { type Look, notYet, waitFor } from '../base/wait.js';
import { isConflict, isTransient } from './errors.js';

export interface Waiting {
  readonly clock: Clock;
  /** Two minutes, unless said otherwise. */
  readonly withinMs?: number;
  readonly signal?: AbortSignal;
  readonly onSaw?: (saw: string) => void;
  readonly remedy?: string;
}

/** Waits on the cluster. An API server or webhook that is away, or a write that lost a race, only means another look. */
export function waitOnCluster<T>(subject: string, waiting: Waiting, look: () => Promise<Look<T>>): Promise<T> {
  return waitFor(subject, { ...waiting, everyMs: SECOND / 4, withinMs: waiting.withinMs ?? 2 * MINUTE }, () =>
    look().catch((error: unknown) => {
      if (isConflict(error)) return notYet('the cluster is changing');
      if (isTransient(error)) return notYet(messageOf(error));
      throw error;
    }),
  );
}
