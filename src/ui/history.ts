import { SECOND } from '../base/clock.js';
import { chunks } from '../base/collections.js';
import type { Sample, Totals } from './protocol.js';

export const UNKNOWN: Totals = { matches: null, ready: null, refused: null, nodes: null };

const MOST_SAMPLES = 400;
// Longer than this without a reading, the machine was asleep.
const LONGEST_PAUSE_MS = 30 * SECOND;

const sampleAt = (at: number, totals: Totals): Sample => ({ ...totals, key: `${at}`, at });

/** It keeps the extreme that matters, so that a moment with nothing Ready stays in sight. */
function merged(earlier: Sample, later: Totals): Sample {
  const pick = (name: keyof Totals, choose: (a: number, b: number) => number): number | null => {
    const [a, b] = [earlier[name], later[name]];
    return a === null || b === null ? (a ?? b) : choose(a, b);
  };
  return sampleAt(earlier.at, {
    matches: pick('matches', Math.max),
    ready: pick('ready', Math.min),
    refused: pick('refused', Math.max),
    nodes: pick('nodes', Math.max),
  });
}

/** All the time since the start, in a bounded number of samples: when there are too many, each two become one. */
export class History {
  samples: readonly Sample[] = [];
  private stepMs = SECOND;
  private readAt = Infinity;

  add(now: number, totals: Totals): void {
    if (now - this.readAt > LONGEST_PAUSE_MS + this.stepMs) this.put(this.readAt + this.stepMs, UNKNOWN);
    this.readAt = now;
    this.put(now, totals);
  }

  private put(now: number, totals: Totals): void {
    const last = this.samples.at(-1);
    const isInLast = last && now < last.at + this.stepMs;
    this.samples = isInLast ? this.samples.with(-1, merged(last, totals)) : [...this.samples, sampleAt(now, totals)];
    if (this.samples.length <= MOST_SAMPLES) return;
    this.samples = chunks(this.samples, 2).map((pair) => pair.reduce(merged));
    this.stepMs *= 2;
  }
}
