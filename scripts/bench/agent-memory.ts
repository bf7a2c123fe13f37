// What each further game server on a node costs in the agent's memory. It needs a built dist/, and root or sudo.
//   npm run bench:agent -- [--runs 3] [--servers 200]
import { parseArgs } from 'node:util';
import { pause, SECOND, systemClock } from '../../src/base/clock.js';
import { Rig } from '../soak/rig.js';
import { offlineScript } from '../test/offline-script.js';
import { installTestTools } from '../test/tools.js';
import { figure, hardware, median, table } from './figures.js';
import { interruption } from './interruption.js';

const FEW = 10;
// With the agent's own pod, a minion has room for 250.
const MOST = 249;
const TARGET_MIB = 1;
const READINGS = 15;
// A game's two listening sockets, and its connection.
const DESCRIPTORS_PER_GAME = 3;

const { values } = parseArgs({
  options: { runs: { type: 'string', default: '3' }, servers: { type: 'string', default: '200' } },
});
const [runs, servers] = [Number(values.runs), Number(values.servers)];
if (!Number.isInteger(servers) || servers <= FEW || servers > MOST) {
  throw new Error(`--servers must be a whole number from ${FEW + 1} to ${MOST}.`);
}
if (!Number.isInteger(runs) || runs < 1) throw new Error('--runs must be a whole number above 0.');

/** The agent's resident memory, with no collection forced, while this many games ping it and watch. */
async function residentWith(games: number, rig: Rig): Promise<number> {
  await rig.applyFleet('memory', games);
  await rig.untilAtRest(games);
  const readings: number[] = [];
  for (let n = 0; n < READINGS; n++) {
    await pause(systemClock, SECOND);
    readings.push(rig.programs.agent?.residentMiB ?? NaN);
  }
  return median(readings);
}

async function measure(rig: Rig): Promise<number[]> {
  const [few, many] = [await residentWith(FEW, rig), await residentWith(servers, rig)];
  const { descriptors = 0 } = (await rig.programs.agent?.sample()) ?? {};
  if (descriptors < servers * DESCRIPTORS_PER_GAME) throw new Error(`The agent holds only ${descriptors} descriptors.`);
  return [few, many, (many - few) / (servers - FEW)];
}

await offlineScript({ install: installTestTools, needsRoot: true }, async () => {
  const signal = interruption();
  const results: number[][] = [];
  for (let run = 1; run <= runs; run++) {
    results.push(await Rig.use({ signal }, measure));
    console.error(`Run ${run}: ${results.at(-1)?.map(figure).join(', ')}`);
  }
  const medians = [0, 1, 2].map((column) => median(results.map((row) => row[column] ?? NaN)));
  const rows = [...results, medians].map((row, n) => [n < runs ? `${n + 1}` : 'Median', ...row.map(figure)]);
  console.log(`The agent's resident memory in MiB, on ${hardware()}`);
  console.log(table(['Run', `${FEW} servers`, `${servers} servers`, 'Each further server'], rows));
  if (!((medians[2] ?? NaN) <= TARGET_MIB)) process.exitCode = 1;
});
