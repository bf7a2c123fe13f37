import fc from 'fast-check';
import { messageOf } from '../../src/base/errors.js';

/** What a history tells whoever runs it. */
export interface Observer {
  /** Counts something that happened, to show what the histories reach. */
  readonly count: (what: string) => void;
  /** Present when each step should be told. */
  readonly trace?: (line: string) => void;
}

export interface Simulation<History> {
  /** Its folder, whose index.ts exports it as `simulation`. */
  readonly name: string;
  readonly histories: fc.Arbitrary<History>;
  /** Starts the test programs that its histories need, and returns a way to stop them. */
  open?(): Promise<() => Promise<void>>;
  /** Throws if a promise is broken. */
  play(history: History, observer: Observer): Promise<void>;
}

export interface Run {
  readonly count: number;
  /** Of the first history. Each of the others has the next number, so any one can be replayed alone. */
  readonly seed: number;
  /** How long to look for a smaller history that fails too. */
  readonly shrinkMs?: number;
  readonly trace?: Observer['trace'];
}

/** For each thing counted: in how many histories it happened, and how often in all. */
export type Coverage = Map<string, { histories: number; times: number }>;

export async function simulate<History>(simulation: Simulation<History>, run: Run): Promise<Coverage> {
  const coverage: Coverage = new Map();
  for (let seed = run.seed; seed < run.seed + run.count; seed++) {
    const seen = new Set<string>();
    const count = (what: string) => {
      const { histories = 0, times = 0 } = coverage.get(what) ?? {};
      coverage.set(what, { histories: histories + Number(!seen.has(what)), times: times + 1 });
      seen.add(what);
    };
    const [history] = fc.sample(simulation.histories, { seed, numRuns: 1, unbiased: true });
    try {
      await simulation.play(history!, { count, trace: run.trace });
    } catch (cause) {
      const lines = [
        `History ${seed - run.seed + 1} failed: ${messageOf(cause)}`,
        `Replay it with: npm run simulate -- ${simulation.name} --seed ${seed} --count 1 --trace`,
        ...(run.shrinkMs ? await shrunk(simulation, seed, run.shrinkMs) : []),
      ];
      throw new Error(lines.join('\n'), { cause });
    }
  }
  return coverage;
}

async function shrunk<History>(simulation: Simulation<History>, seed: number, withinMs: number) {
  const deadline = Date.now() + withinMs;
  const property = fc.asyncProperty(simulation.histories, async (history) => {
    if (Date.now() < deadline) await simulation.play(history, { count: () => {} });
  });
  const { counterexample, errorInstance } = await fc.check(property, { seed, numRuns: 1, unbiased: true });
  if (!counterexample) return ['It passed when it was played again.'];
  return [`The smallest that fails too: ${JSON.stringify(counterexample[0])}`, messageOf(errorInstance)];
}
