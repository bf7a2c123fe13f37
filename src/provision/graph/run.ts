import { alsoStoppedBy } from '../session.js';
import { type Context, inOrder, isSkipped, type Step } from './step.js';

type Shared = Omit<Context, 'update'>;

/**
 * Starts each step as soon as its needs are met. The first failure stops the others, and is thrown once none of them
 * has a call in flight.
 */
export async function runSteps(goals: readonly Step<unknown>[], base: Shared): Promise<void> {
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
    const line = lineFor(next, context);
    try {
      const output = await next.run(line.context, Object.fromEntries(inputs));
      const parts = next.parts?.(output) ?? [];
      parts.forEach(watch);
      watch(Promise.all(parts).then(line.done, line.failed));
      return output;
    } catch (error) {
      line.failed();
      throw error;
    }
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

/** A step's line of progress. One that finds nothing to change or wait for never shows. */
function lineFor(next: Step<unknown>, shared: Shared): { context: Context; done: () => void; failed: () => void } {
  const { progress, aws } = shared;
  const step = next.title;
  let shown = false;
  const show = (): void => {
    if (!shown) progress({ kind: 'started', step });
    shown = true;
  };
  if ([...(next.review?.(shared) ?? [])].some(({ change }) => change)) show();
  const update = (text: string): void => {
    show();
    progress({ kind: 'update', step, text });
  };
  const beforeChange = async (): Promise<void> => {
    show();
    await aws.manner.beforeChange?.();
  };
  return {
    context: { ...shared, update, aws: aws.with({ beforeChange }) },
    done: () => shown && progress({ kind: 'done', step }),
    failed: () => shown && progress({ kind: 'failed', step }),
  };
}
