// Whether what a program holds has stopped growing. No I/O and no clock.
import { median } from '../bench/figures.js';

/** By how much each may rise. Compiled code, the allocator's slack and the pool of idle connections all vary a little. */
const ALLOWED_RISE = { heapMiB: 1, residentMiB: 12, descriptors: 10, timers: 5 };

export type Measure = keyof typeof ALLOWED_RISE;
/** Descriptors are sockets, pipes and files together. */
export type Sample = Readonly<Record<Measure, number>>;

export interface Trend {
  readonly measure: Measure;
  readonly early: number;
  readonly late: number;
  readonly isLevel: boolean;
}

export const FEWEST_SAMPLES = 12;

/** Compares the medians of the second and the last quarter. The first is for warming up. */
export function trendsOf(samples: readonly Sample[]): Trend[] {
  if (samples.length < FEWEST_SAMPLES) {
    throw new Error(`${samples.length} samples cannot show a trend. Run for long enough to take ${FEWEST_SAMPLES}.`);
  }
  const quarter = Math.floor(samples.length / 4);
  return (Object.keys(ALLOWED_RISE) as Measure[]).map((measure) => {
    const values = samples.map((sample) => sample[measure]);
    const [early, late] = [median(values.slice(quarter, 2 * quarter)), median(values.slice(-quarter))];
    return { measure, early, late, isLevel: late - early <= ALLOWED_RISE[measure] };
  });
}
