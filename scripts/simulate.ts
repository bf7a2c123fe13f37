// npm run simulate -- NAME [--count N] [--seed N] [--trace]: plays the histories of test/simulation/NAME.
import { Argument, Command, InvalidArgumentError } from 'commander';
import { readdirSync } from 'node:fs';
import { SECOND } from '../src/base/clock.js';
import { formatDuration } from '../src/base/duration.js';
import { messageOf } from '../src/base/errors.js';
import { simulate, type Simulation } from '../test/simulation/simulate.js';
import { offlineScript } from './test/offline-script.js';
import { installTestTools } from './test/tools.js';

const FOLDER = new URL('../test/simulation/', import.meta.url);
const SHRINK_MS = 30 * SECOND;

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Give a whole number of up to nine digits.');
  return Number(text);
}

const names = readdirSync(FOLDER, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
const command = new Command('npm run simulate --')
  .addArgument(new Argument('<name>', 'which simulation').choices(names))
  .option('--count <n>', 'how many histories', wholeNumber, 100)
  .option('--seed <n>', 'the seed of the first', wholeNumber, 1)
  .option('--trace', 'print each step')
  .parse();
const { count, seed, trace } = command.opts<{ count: number; seed: number; trace?: boolean }>();
const { simulation } = (await import(new URL(`${command.args[0]}/index.js`, FOLDER).href)) as {
  simulation: Simulation<unknown>;
};

async function play(): Promise<void> {
  const close = await simulation.open?.();
  try {
    const started = Date.now();
    const run = { count, seed, shrinkMs: SHRINK_MS, trace: trace ? console.log : undefined };
    const coverage = await simulate(simulation, run);
    console.table(Object.fromEntries([...coverage].sort(([a], [b]) => (a < b ? -1 : 1))));
    console.log(`${count} histories from seed ${seed} passed in ${formatDuration(Date.now() - started)}.`);
  } catch (error) {
    console.error(messageOf(error));
    process.exitCode = 1;
  } finally {
    await close?.();
  }
}

// One that starts no program has no use for a network.
await (simulation.open ? offlineScript({ install: installTestTools }, play) : play());
