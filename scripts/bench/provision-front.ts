// How `up` grows with the number of minions, against the strict front. Nothing boots, so it has no Kubernetes steps.
// Usage: npm run bench:front -- [--runs 3] [--boot 20s]
import { parseArgs } from 'node:util';
import { formatDuration, parseDuration } from '../../src/base/duration.js';
import type { CallRecord } from '../../src/local/front/index.js';
import { offlineScript } from '../test/offline-script.js';
import { installTestTools } from '../test/tools.js';
import { figure, hardware, median, table } from './figures.js';
import { floorSeconds } from './provision/floor.js';
import { type FrontTrial, frontTrial } from './provision/front-trial.js';
import { withSpread } from './provision/stopwatch.js';
import { reportTargets } from './provision/targets.js';

const SIZES = [1, 20, 200];

const { values } = parseArgs({
  options: { runs: { type: 'string', default: '3' }, boot: { type: 'string', default: '20s' } },
});
const runs = Number(values.runs);
const bootMs = parseDuration(values.boot) ?? 0;
if (!Number.isInteger(runs) || runs < 1 || bootMs <= 0) {
  throw new Error('--runs takes a whole number from 1, and --boot a duration such as 20s.');
}

type Measure = (trial: FrontTrial) => number;

const count =
  (isCounted: (call: CallRecord) => boolean): Measure =>
  ({ calls }) =>
    calls.filter(isCounted).length;

const isThrottled = ({ outcome }: CallRecord): boolean => /RequestLimitExceeded|Throttling/.test(outcome);

const upSeconds: Measure = ({ up }) => up.seconds;
const launches = count(({ action }) => action === 'RunInstances');
const changes = count((call) => call.service === 'ec2' && call.changing && !isThrottled(call));
// The emulator cuts a long answer into pages of 100 instances, and those are one read.
const reads = count(({ service, changing, params }) => service === 'ec2' && !changing && !params.NextToken);
const ssmCalls = count(({ service }) => service === 'ssm');
const throttled = count(isThrottled);

function report(trials: readonly FrontTrial[]): void {
  const all = (size: number, measure: Measure): number[] =>
    trials.filter(({ minions }) => minions === size).map(measure);
  const at = (size: number, measure: Measure): number => median(all(size, measure));
  const header = ['Minions', 'up, s', 'Floor, s', 'EC2 changes', 'EC2 reads', 'SSM calls', 'Throttled'];
  const rows = SIZES.map((size) => [
    String(size),
    withSpread(all(size, upSeconds)),
    figure(floorSeconds(size, bootMs)),
    ...[changes, reads, ssmCalls, throttled].map((measure) => figure(at(size, measure))),
  ]);
  console.log(`${hardware()}. Boots of ${formatDuration(bootMs)}; medians of ${runs}.\n\n${table(header, rows)}`);
  reportTargets([
    { what: '20 minions, over one', measured: at(20, upSeconds) / at(1, upSeconds), atMost: 1.2 },
    { what: '200 minions, over the floor', measured: at(200, upSeconds) / floorSeconds(200, bootMs), atMost: 1.2 },
    { what: 'RunInstances calls', measured: Math.max(...trials.map(launches)), atMost: 2 },
    { what: 'EC2 changes per further node', measured: (at(200, changes) - at(1, changes)) / 199, atMost: 2 },
    // Most reads are polls, whose number varies from run to run.
    { what: 'EC2 reads for 200, over those for one', measured: at(200, reads) / at(1, reads), atMost: 1.2 },
  ]);
}

await offlineScript({ install: installTestTools }, async () => {
  const trials: FrontTrial[] = [];
  for (let run = 1; run <= runs; run++) {
    for (const minions of SIZES) {
      const trial = await frontTrial(minions, bootMs);
      const { seconds, cpuSeconds } = trial.up;
      console.error(`Run ${run}, ${minions}: up in ${figure(seconds)} s, with ${figure(cpuSeconds)} CPU-s on the host`);
      trials.push(trial);
    }
  }
  report(trials);
});
