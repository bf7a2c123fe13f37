// Plays matches on a local cluster while it is changed and broken. It needs a built dist/, and root or sudo.
//   npm run game-day -- [--name NAME] [--keep] [ACT...]
// With --keep, a failure leaves the cluster running, and the next run of that name carries on with it.
import { parseArgs } from 'node:util';
import { formatDuration } from '../src/base/duration.js';
import { messageOf } from '../src/base/errors.js';
import { runningRecord } from '../src/local/clouds.js';
import { prepare } from '../src/local/index.js';
import { ownNetworkNamespace } from '../src/local/processes.js';
import { OLDER_RELEASE } from '../src/machines/index.js';
import { interruption } from './bench/interruption.js';
import { applyBackend, isBackendUp } from './game-day/backend.js';
import { Cluster } from './game-day/cluster.js';
import { Day } from './game-day/day.js';
import { applyFleet } from './game-day/fleet.js';
import { MODES } from './game-day/modes.js';
import { perform, programmeOf, windDown } from './game-day/programme.js';
import { judge, printFigures, type Stage } from './game-day/result.js';
import { offlineScript } from './test/offline-script.js';
import { runOffline } from './test/offline.js';
import { CONTEXT } from './test/tools.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { name: { type: 'string', default: String(process.pid) }, keep: { type: 'boolean', default: false } },
});
const acts = programmeOf(positionals);
const kubernetes = acts.some(({ name }) => name === 'upgrade-kubernetes') ? OLDER_RELEASE.version : undefined;
const cluster = new Cluster(`game-day-${values.name}`);

/** Returns what went wrong. */
async function playActs(signal: AbortSignal): Promise<string[]> {
  const day = new Day(cluster, signal);
  const failures: string[] = [];
  const stages: Stage[] = [];
  const enter = (name: string): unknown => stages.push({ name, since: Date.now() });
  enter('the start');
  try {
    await applyBackend(day.api);
    await applyFleet(day.api, 'first');
    await day.until('the Service that the games call', () => isBackendUp(day.api));
    await day.begin();
    for (const entry of acts) {
      enter(entry.name);
      await perform(day, entry);
    }
    enter('the end');
    await windDown(day);
  } catch (error) {
    failures.push(`In ${stages.at(-1)?.name}: ${messageOf(error)}`);
  }
  await day.end();
  printFigures(day, stages);
  return [...failures, ...judge(day)];
}

async function gameDay(): Promise<void> {
  const start = Date.now();
  const signal = interruption();
  const failures: string[] = [];
  try {
    await cluster.copyRelease();
    await cluster.up(...MODES[acts[0]?.mode ?? 'scaler-on'], ...(kubernetes ? ['--kubernetes', kubernetes] : []));
    console.log(`${cluster.name} is up after ${formatDuration(Date.now() - start)}.`);
    failures.push(...(await playActs(signal)));
    if (failures.length === 0) failures.push(...(await cluster.downAndList()).map((left) => `down left ${left}`));
  } catch (error) {
    failures.push(messageOf(error));
  }
  for (const failure of failures) console.log(`FAILED: ${failure}`);
  if (failures.length === 0) {
    console.log(
      'No other match was lost, no look-up or call failed, no server or port was handed out twice, and down left nothing.',
    );
    console.log(`Passed in ${formatDuration(Date.now() - start)}.`);
  } else process.exitCode = 1;

  if (failures.length > 0 && values.keep) {
    return console.log(
      `Kept. Remove it with: KUBE_UP_HOME=${cluster.home} kube-up down --local --force --name ${cluster.name}`,
    );
  }
  await cluster.remove();
  await cluster.removeHome();
}

await offlineScript({ install: () => prepare(CONTEXT, { kubernetes }), needsRoot: true }, async () => {
  const kept = await runningRecord(cluster.name, process.env);
  if (!kept || kept.networkNamespace === ownNetworkNamespace()) return gameDay();
  // A kept cluster is still in the namespace of the run that made it.
  const there = { prefix: ['nsenter', `--net=/proc/${kept.daemon?.pid}/ns/net`], hasRoot: true };
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  if (!(await runOffline(there, again, process.env as Record<string, string>))) process.exitCode = 1;
});
