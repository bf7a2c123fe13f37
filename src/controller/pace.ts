import { type Clock, SECOND } from '../base/clock.js';

/** How hard the sets may work. */
export interface Pace {
  /** The servers that one pass of a set creates, and those that it shuts down or marks. Each write brings another pass. */
  readonly creates: number;
  readonly changes: number;
  /** How long one set's pass may keep the next set's from starting. */
  readonly staggerMs: number;
}

// A new server costs three more writes, in a queue that runs several times this many at once. So that queue stays
// short: the first servers are Ready early, and a lost node does not wait behind thousands of pods.
const FULL: Pace = { creates: 8, changes: 64, staggerMs: 0 };
// An allocation shares the API server's CPU with every write in flight. One at a time still keeps a slow server busy,
// and a quick one gets the next sooner.
const YIELDING: Pace = { creates: 1, changes: 1, staggerMs: 100 };
const YIELD_FOR_MS = 2 * SECOND;

/** Makes the sets yield while servers are being allocated. */
export class Pacer {
  private allocatedAt = -Infinity;

  constructor(private readonly clock: Clock) {}

  get pace(): Pace {
    return this.clock.now() - this.allocatedAt < YIELD_FOR_MS ? YIELDING : FULL;
  }

  noteAllocation(): void {
    this.allocatedAt = this.clock.now();
  }
}
