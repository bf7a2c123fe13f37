// Times the built controller, and Agones if it is given, on a real etcd and API server. See docs/performance.md.
import { Command, InvalidArgumentError, Option } from 'commander';
import { resolve } from 'node:path';
import { offlineScript } from '../test/offline-script.js';
import { installTestTools } from '../test/tools.js';
import { figure, hardware } from './figures.js';
import { checkResult } from './fleet/checks.js';
import { agones, bareClient, type Contender, kubeUp } from './fleet/contenders.js';
import { comparison, MISSED, type Run, scaling } from './fleet/report.js';
import { BARE, type Scenario, SERVERS_PER_NODE, SITTINGS, TENFOLD } from './fleet/scenarios.js';
import { Testbed } from './fleet/testbed.js';

const NAMES = [...SITTINGS.flatMap((sitting) => Object.keys(sitting)), 'bare-client', 'tenfold'];

const multipleOf =
  (unit: number) =>
  (text: string): number => {
    if (Number(text) > 0 && Number(text) % unit === 0) return Number(text);
    throw new InvalidArgumentError(`It must be ${unit}, ${2 * unit}, ${3 * unit} and so on.`);
  };

const options = new Command('bench:fleet')
  .option('--peer <folder>', "holds Agones's controller, extensions and install.yaml")
  .option('--peer-flags <flags>', "override those of Agones's controller", (text) => text.split(' '), [] as string[])
  .option('--no-fairness', "turns off the API server's priority and fairness")
  .option('--runs <count>', 'of each contender', multipleOf(1), 3)
  .option('--servers <count>', `at ${SERVERS_PER_NODE} to a node`, multipleOf(2 * SERVERS_PER_NODE), 1000)
  .addOption(new Option('--only <scenarios...>', 'leaves out the others').choices(NAMES).default(NAMES, 'all'))
  .option('--profile <folder>', "writes our controller's CPU profiles there")
  .parse()
  .opts<{
    peer?: string;
    peerFlags: string[];
    fairness: boolean;
    runs: number;
    servers: number;
    only: string[];
    profile?: string;
  }>();

/** Runs the scenarios in one fresh cluster, and checks what each leaves. Every figure goes to stderr as it comes. */
function sit(contender: Contender, servers: number, scenarios: readonly [string, Scenario][]): Promise<Run> {
  const setup = { nodes: servers / SERVERS_PER_NODE, noFairness: !options.fairness };
  return Testbed.use(contender, setup, async (testbed) => {
    const run: Run = {};
    for (const [name, scenario] of scenarios) {
      const figures = (run[name] = await scenario(testbed, servers));
      await testbed.writesAtRest();
      await checkResult(testbed);
      const listed = Object.entries(figures).map(([key, value]) => `${key} = ${figure(value)}`);
      console.error(`${contender.name}, ${name} at ${servers}: ${listed.join(', ')}`);
    }
    // Node writes a profile only as it exits in good order.
    if (options.profile) await testbed.server.programs.stop('controller', 'SIGTERM');
    return run;
  });
}

async function runOnce(contender: Contender): Promise<Run> {
  const run: Run = {};
  for (const sitting of SITTINGS) {
    const chosen = Object.entries(sitting).filter(([name]) => options.only.includes(name));
    if (chosen.length > 0) Object.assign(run, await sit(contender, options.servers, chosen));
  }
  return run;
}

function print(report: string): void {
  console.log(report);
  if (report.includes(MISSED)) process.exitCode = 1;
}

await offlineScript({ install: installTestTools }, async () => {
  const { runs, servers, only, profile } = options;
  const ours = kubeUp(profile ? ['--cpu-prof', `--cpu-prof-dir=${resolve(profile)}`] : []);
  const peer = options.peer === undefined ? undefined : await agones(options.peer, options.peerFlags);
  const ourRuns: Run[] = [];
  const peerRuns: Run[] = [];
  const bareRuns: Run[] = [];
  for (let n = 0; n < runs; n++) {
    if (peer) peerRuns.push(await runOnce(peer));
    ourRuns.push(await runOnce(ours));
    if (only.includes('bare-client')) bareRuns.push(await sit(bareClient, servers, Object.entries(BARE)));
  }
  print(`${hardware()}\n\n${comparison(servers, { ours: ourRuns, peer: peerRuns, bare: bareRuns })}`);
  if (!only.includes('tenfold')) return;
  print(`\n${scaling(servers, ourRuns, await sit(ours, 10 * servers, Object.entries(TENFOLD)))}`);
});
