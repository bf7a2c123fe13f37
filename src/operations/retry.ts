import { messageOf } from '../base/errors.js';
import { done, notYet, waitFor, type WaitOptions } from '../base/wait.js';

/** Repeats the work for as long as it fails in the expected way. */
export function retryWhile<T>(
  isExpected: (error: unknown) => boolean,
  subject: string,
  waiting: WaitOptions,
  work: () => Promise<T>,
): Promise<T> {
  return waitFor(subject, waiting, () =>
    work().then(done, (error: unknown) => {
      if (!isExpected(error)) throw error;
      return notYet(messageOf(error));
    }),
  );
}
