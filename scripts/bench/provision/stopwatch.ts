import { cpus } from 'node:os';
import { MINUTE, pause, SECOND, systemClock } from '../../../src/base/clock.js';
import { sum } from '../../../src/base/collections.js';
import { done, notYet, waitFor } from '../../../src/base/wait.js';
import { figure, median } from '../figures.js';

export interface Timing {
  readonly seconds: number;
  /** Of the whole host, so that the machines count. Whatever else runs there counts too. */
  readonly cpuSeconds: number;
}

const busyMs = (): number => sum(cpus(), ({ times }) => times.user + times.nice + times.sys + times.irq);

export async function timed(work: () => Promise<unknown>): Promise<Timing> {
  const [start, busy] = [performance.now(), busyMs()];
  await work();
  return { seconds: (performance.now() - start) / SECOND, cpuSeconds: (busyMs() - busy) / SECOND };
}

/** Until the host uses under half a core, so that no timing pays for the work before it. */
export const untilIdle = (): Promise<void> =>
  waitFor('the host to be idle', { everyMs: 0, withinMs: MINUTE }, async () => {
    const { seconds, cpuSeconds } = await timed(() => pause(systemClock, SECOND));
    return cpuSeconds < seconds / 2 ? done(undefined) : notYet(`${figure(cpuSeconds / seconds)} cores are busy`);
  });

/** The median, and then the least and the greatest. */
export const withSpread = (values: readonly number[]): string =>
  `${figure(median(values))} (${figure(Math.min(...values))} to ${figure(Math.max(...values))})`;
