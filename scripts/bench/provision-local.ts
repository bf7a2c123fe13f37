// From nothing to an answered datagram on the local cloud, in turns with a bare kubeadm on the same kind of machine.
// Usage: npm run bench:local -- [--runs 3]
import { parseArgs } from 'node:util';
import { prepare } from '../../src/local/index.js';
import { offlineScript } from '../test/offline-script.js';
import { CONTEXT } from '../test/tools.js';
import { figure, hardware, median, table } from './figures.js';
import { bareKubeadm } from './provision/bare-kubeadm.js';
import { localTrial } from './provision/local-trial.js';
import { type Timing, withSpread } from './provision/stopwatch.js';
import { reportTargets } from './provision/targets.js';

const WORK = {
  bare: 'kubeadm init, then one join',
  up: 'up --example, to an answered datagram',
  grow: 'grow',
  down: 'down',
};

type Work = keyof typeof WORK;
type Run = Readonly<Record<Work, Timing>>;

const runs = Number(parseArgs({ options: { runs: { type: 'string', default: '3' } } }).values.runs);
if (!Number.isInteger(runs) || runs < 1) throw new Error('--runs takes a whole number from 1.');

function report(results: readonly Run[]): void {
  const seconds = (work: Work): number[] => results.map((run) => run[work].seconds);
  const rows = (Object.keys(WORK) as Work[]).map((work) => [
    WORK[work],
    withSpread(seconds(work)),
    figure(median(results.map((run) => run[work].cpuSeconds))),
  ]);
  console.log(`${hardware()}. Medians of ${runs}.\n\n${table(['Work', 'Seconds', 'CPU-seconds'], rows)}`);
  reportTargets([{ what: 'up, over kubeadm', measured: median(seconds('up')) / median(seconds('bare')), atMost: 3 }]);
}

await offlineScript({ install: () => prepare(CONTEXT, {}), needsRoot: true }, async () => {
  const name = `bench-${process.pid}`;
  const results: Run[] = [];
  for (let run = 1; run <= runs; run++) {
    const result = { bare: await bareKubeadm(name), ...(await localTrial(name)) };
    const figures = Object.entries(result).map(([work, { seconds }]) => `${work} ${figure(seconds)} s`);
    console.error(`Run ${run}: ${figures.join(', ')}`);
    results.push(result);
  }
  report(results);
});
