import { reported } from '../../base/progress.js';
import { alsoStoppedBy } from '../session.js';
import { type Context, inOrder, isSkipped, type Step } from './step.js';

/**
 * Starts each step as soon as its needs are met. The first failure stops the others, and is thrown once none of them
 * has a call in flight.
 */
export async function runSteps(goals: readonly Step<unknown>[], base: Omit<Context, 'update'>): Promise<void> {
  const failure = new AbortController();
  const context = alsoStoppedBy(base, failure.signal);
  const outputs = new Map<Step<unknown>, Promise<unknown>>();
  const endings: Promise<unknown>[] = [];
  const watch = (work: Promise<unknown>): void => void endings.push(work.catch((error) => failure.abort(error)));

  const start = async (next: Step<unknown>): Promise<unknown> => {
    const inputs = await Promise.all(
      Object.entries(next.needs).map(async ([key, need]) => [key, await outputs.get(need)] as const),
    );
    context.signal?.throwIfAborted();
    return new Promise((handOn, reject) => {
      const work = reported(context.progress, next.title, async (update) => {
        const output = await next.run({ ...context, update }, Object.fromEntries(inputs));
        const parts = next.parts?.(output) ?? [];
        parts.forEach(watch);
        // A step with no parts is reported as done before the next one starts.
        if (parts.length > 0) handOn(output);
        await Promise.all(parts);
        return output;
      });
      watch(work);
      work.then(handOn, reject);
    });
  };

  for (const next of inOrder(goals)) {
    if (isSkipped(next, context.boots)) {
      context.progress({ kind: 'skipped', step: next.title, text: 'nothing boots here' });
    } else {
      const output = start(next);
      outputs.set(next, output);
      watch(output);
    }
  }
  // The list grows while it is awaited.
  for (const ending of endings) await ending;
  failure.signal.throwIfAborted();
}
