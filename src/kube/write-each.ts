import pLimit from 'p-limit';
import { allEnded } from '../base/wait.js';

// Each write in flight takes a connection of its own.
const WRITES_AT_ONCE = 16;

/** A failure is thrown only when all have ended, so that the next look does not repeat those still on their way. */
export function writeEach<T>(items: readonly T[], write: (item: T) => Promise<unknown>): Promise<void> {
  const limit = pLimit(WRITES_AT_ONCE);
  return allEnded(items.map((item) => limit(write, item)));
}
