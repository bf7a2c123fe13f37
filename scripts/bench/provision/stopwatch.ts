import { cpus } from 'node:os';
import { SECOND } from '../../../src/base/clock.js';
import { sum } from '../../../src/base/collections.js';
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

/** The median, and then the least and the greatest. */
export const withSpread = (values: readonly number[]): string =>
  `${figure(median(values))} (${figure(Math.min(...values))} to ${figure(Math.max(...values))})`;
