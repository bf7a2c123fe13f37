import { FAULT_PATIENCE_MS, isInUse } from '../../aws/index.js';
import { reported } from '../../base/progress.js';
import type { Session } from '../session.js';
import type { Inventory } from '../survey/inventory.js';
import { CLUSTER } from './cluster.js';
import { type Holding, inOrder, type Step } from './step.js';

export interface Failure {
  readonly what: string;
  readonly error: unknown;
}

/** In the order in which they go. */
export const holdingsOf = (inventory: Inventory): Holding[] =>
  inOrder(CLUSTER)
    .reverse()
    .flatMap((next) => next.holds?.(inventory) ?? []);

/**
 * Runs the graph backwards, and goes on past a failure. What stands behind one gets a single try, with no waiting.
 * Returns the failures that no earlier one explains.
 */
export async function tearDown({ aws, signal, progress }: Session, inventory: Inventory): Promise<Failure[]> {
  const failures: Failure[] = [];
  const cleared = new Map<Step<unknown>, Promise<boolean>>();

  const clear = async (next: Step<unknown>): Promise<boolean> => {
    const users = [...cleared].filter(([user]) => Object.values(user.needs).includes(next));
    const isFree = (await Promise.all(users.map(([, outcome]) => outcome))).every(Boolean);
    const manner = isFree ? aws : aws.with({ patienceMs: 0 });
    const outcomes = (next.holds?.(inventory) ?? []).map(async ({ what, destroy }) => {
      if (signal?.aborted) return false;
      try {
        // A dependency can outlast its cause by some seconds.
        const patienceWith = (error: unknown): number => (isInUse(error) ? FAULT_PATIENCE_MS : 0);
        await reported(progress, `Delete ${what}`, () => manner.retry(patienceWith, () => destroy(manner)));
        return true;
      } catch (error) {
        if (isFree) failures.push({ what, error });
        return false;
      }
    });
    return (await Promise.all(outcomes)).every(Boolean) && isFree;
  };

  for (const next of inOrder(CLUSTER).reverse()) cleared.set(next, clear(next));
  await Promise.all(cleared.values());
  signal?.throwIfAborted();
  return failures;
}
