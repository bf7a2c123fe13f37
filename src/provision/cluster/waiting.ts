import { type Clock, SECOND } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { type Look, notYet, waitFor } from '../../base/wait.js';
import { isConflict, isTransient } from '../../kube/index.js';

export interface Waiting {
  readonly clock: Clock;
  readonly withinMs: number;
  readonly everyMs?: number;
  readonly signal?: AbortSignal;
  readonly onSaw?: (saw: string) => void;
  readonly remedy?: string;
}

/** Waits on the cluster. An API server that is away, or a write that lost a race, only means another look. */
export function waitOnCluster<T>(subject: string, waiting: Waiting, look: () => Promise<Look<T>>): Promise<T> {
  return waitFor(subject, { ...waiting, everyMs: waiting.everyMs ?? SECOND / 2 }, () =>
    look().catch((error: unknown) => {
      if (isConflict(error)) return notYet('the cluster is changing');
      if (isTransient(error)) return notYet(messageOf(error));
      throw error;
    }),
  );
}
