// Times a real cluster on the local cloud: its life beside a bare kubeadm's, and a fleet's start beside plain pods'.
// Usage: npm run bench:local -- [--runs 3] [--only life|games]
import { parseArgs } from 'node:util';
import { prepare } from '../../src/local/index.js';
import { offlineScript } from '../test/offline-script.js';
import { CONTEXT } from '../test/tools.js';
import { figure, hardware, median, table } from './figures.js';
import { bareKubeadm } from './provision/bare-kubeadm.js';
import { AS_FLEET, AS_PLAIN_PODS, AS_PODS_WITH_NO_CALLS, GAMES, gamesTrial } from './provision/games.js';
import { localTrial } from './provision/local-trial.js';
import { type Timing, withSpread } from './provision/stopwatch.js';
import { reportTargets } from './provision/targets.js';

const WORK = {
  bare: 'kubeadm init, then one join',
  up: 'up --example, to an answered datagram',
  grow: 'grow',
  down: 'down',
  fleet: `${GAMES} games of a fleet, until all answer`,
  plain: `${GAMES} plain pods, until all answer`,
  quiet: 'the same, with no SDK call',
};

type Work = keyof typeof WORK;
type Run = Readonly<Partial<Record<Work, Timing>>>;

const PARTS: Readonly<Record<string, (name: string) => Promise<Run>>> = {
  life: async (name) => ({ bare: await bareKubeadm(name), ...(await localTrial(name)) }),
  games: async (name) => ({
    fleet: await gamesTrial(name, AS_FLEET),
    plain: await gamesTrial(name, AS_PLAIN_PODS),
    quiet: await gamesTrial(name, AS_PODS_WITH_NO_CALLS),
  }),
};

const { values } = parseArgs({ options: { runs: { type: 'string', default: '3' }, only: { type: 'string' } } });
const runs = Number(values.runs);
if (!Number.isInteger(runs) || runs < 1) throw new Error('--runs takes a whole number from 1.');
const parts = Object.entries(PARTS).flatMap(([name, part]) => (name === (values.only ?? name) ? [part] : []));
if (parts.length === 0) throw new Error(`--only takes ${Object.keys(PARTS).join(' or ')}.`);

function report(results: readonly Run[]): void {
  const measured = (work: Work, field: keyof Timing = 'seconds'): number[] =>
    results.flatMap((run) => run[work]?.[field] ?? []);
  const seconds = (work: Work): number => median(measured(work));
  const rows = (Object.keys(WORK) as Work[])
    .filter((work) => measured(work).length > 0)
    .map((work) => [WORK[work], withSpread(measured(work)), figure(median(measured(work, 'cpuSeconds')))]);
  console.log(`${hardware()}. Medians of ${runs}.\n\n${table(['Work', 'Seconds', 'CPU-seconds'], rows)}`);
  const targets = [
    { what: 'up, over kubeadm', measured: seconds('up') / seconds('bare'), atMost: 3 },
    { what: 'grow, in seconds', measured: seconds('grow'), atMost: 8.25 },
    { what: 'games, over plain pods', measured: seconds('fleet') / seconds('plain'), atMost: 1.1 },
  ];
  reportTargets(targets.filter((target) => !Number.isNaN(target.measured)));
}

await offlineScript({ install: () => prepare(CONTEXT, {}), needsRoot: true }, async () => {
  const results: Run[] = [];
  for (let run = 1; run <= runs; run++) {
    let result: Run = {};
    for (const part of parts) result = { ...result, ...(await part(`bench-${process.pid}`)) };
    const figures = Object.entries(result).map(([work, { seconds }]) => `${work} ${figure(seconds)} s`);
    console.error(`Run ${run}: ${figures.join(', ')}`);
    results.push(result);
  }
  report(results);
});
