// Measures for how long a dead minion's servers are still offered. It needs a built dist/, and root or sudo.
//   npm run bench:dead-minion -- [--runs 5]
import { parseArgs } from 'node:util';
import { MINUTE, SECOND } from '../../src/base/clock.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';
import { PROBED_PORTS } from '../../src/controller/liveness/probe.js';
import { EXAMPLE } from '../../src/install/index.js';
import { KubeClient, readKubeconfig } from '../../src/kube/index.js';
import { prepare } from '../../src/local/index.js';
import { endedReport } from '../../src/reports/ended.js';
import { EndedServer, GameServer, GameServerAllocation, isReady } from '../../src/resources/index.js';
import { Cluster } from '../game-day/cluster.js';
import { offlineScript } from '../test/offline-script.js';
import { CONTEXT } from '../test/tools.js';
import { figure, hardware, median, table } from './figures.js';
import { interruption } from './interruption.js';

const { values } = parseArgs({ options: { runs: { type: 'string', default: '5' } } });
const runs = Number(values.runs);
const cluster = new Cluster(`dead-minion-${process.pid}`);
const VICTIM = { victim: 'yes' };
// Long enough to be judged, and too short for a Node to go NotReady.
const BLIND_MS = 15 * SECOND;

const dropping = (hook: string, match: string): string =>
  `nft 'table ip drill { chain drill { type filter hook ${hook} priority 0; ${match} drop; }; }'`;
const UNDROP = 'nft delete table ip drill';
const signalAll = (signal: string): string =>
  `for task in $(ctr -n k8s.io tasks ls -q); do ctr -n k8s.io tasks kill --all --signal ${signal} $task; done
   systemctl kill --kill-whom=main --signal ${signal} kubelet`;

/** Each harms a minion, and returns when it did so. Machines share the host's clock. */
const harm = async (node: string, script: string): Promise<number> =>
  Number(await cluster.shell(node, `${script}; date +%s%3N`));
async function terminate(node: string): Promise<number> {
  const calledAt = Date.now();
  await cluster.ec2.terminateInstances({ InstanceIds: [node] });
  return calledAt;
}

class Drill {
  constructor(
    private readonly api: KubeClient,
    private readonly signal: AbortSignal,
  ) {}

  /** Labels the servers of one minion, and waits until one of them is offered. */
  async pickVictim(): Promise<string> {
    const node = await waitFor('a Ready server', this.waiting(500), async () => {
      const server = (await this.api.list(GameServer)).items.find(isReady);
      if (!server) return notYet('none');
      await this.api.patch(GameServer, server.metadata, { merge: { metadata: { labels: VICTIM } } });
      return done(server.status.nodeName ?? '');
    });
    await this.whenOffered(true);
    return node;
  }

  whenOffered(wanted: boolean): Promise<number> {
    return waitFor(`the victim to be ${wanted ? 'offered' : 'passed over'}`, this.waiting(50), async () =>
      (await this.isOffered()) === wanted
        ? done(Date.now())
        : notYet(wanted ? await this.describeServers() : 'it is offered'),
    );
  }

  async secondsOffered(strike: () => Promise<number>): Promise<number> {
    const [struckAt, passedOverAt] = await Promise.all([strike(), this.whenOffered(false)]);
    return (passedOverAt - struckAt) / SECOND;
  }

  async answersDuring(ms: number): Promise<boolean[]> {
    const [answers, end] = [[] as boolean[], Date.now() + ms];
    return waitFor('the time to pass', this.waiting(50), async () => {
      answers.push(await this.isOffered());
      return Date.now() >= end ? done(answers) : notYet('it has not');
    });
  }

  /** A victim that has ended is never offered again, and only its record says why. */
  private async describeServers(): Promise<string> {
    const [servers, ended] = await Promise.all([this.api.list(GameServer), this.api.list(EndedServer)]);
    const victims = servers.items.filter(({ metadata }) => metadata.labels?.victim === VICTIM.victim);
    return JSON.stringify({ victims: victims.map(({ status }) => status), ended: ended.items.map(endedReport) });
  }

  private async isOffered(): Promise<boolean> {
    const request = { metadata: { namespace: EXAMPLE.namespace }, spec: { selectors: [{ matchLabels: VICTIM }] } };
    return (await this.api.create(GameServerAllocation, request, { dryRun: true })).status?.state === 'Allocated';
  }

  private waiting(everyMs: number): { everyMs: number; withinMs: number; signal: AbortSignal } {
    return { everyMs, withinMs: 3 * MINUTE, signal: this.signal };
  }
}

async function measure(drill: Drill): Promise<void> {
  const master = cluster.report.nodes.find(({ role }) => role === 'master');
  if (!master) throw new Error('The cluster has no master.');
  const node = await drill.pickVictim();
  const faults = {
    frozen: [signalAll('SIGSTOP'), signalAll('SIGCONT')],
    'cut off': [dropping('prerouting', `ip saddr ${master.privateIp}`), UNDROP],
  } as const;
  const rows: string[][] = [];
  for (const [fault, [begin, end]] of Object.entries(faults)) {
    const seconds: number[] = [];
    for (let run = 0; run < runs; run++) {
      seconds.push(await drill.secondsOffered(() => harm(node, begin)));
      await cluster.shell(node, end);
      await drill.whenOffered(true);
      // The kubelet renews its lease meanwhile, so that the faults do not add up to a NotReady.
      await drill.answersDuring(10 * SECOND);
    }
    rows.push([fault, `${runs}`, figure(median(seconds)), figure(Math.max(...seconds))]);
  }

  await cluster.shell(master.id, dropping('output', `tcp dport { ${Object.values(PROBED_PORTS).join(', ')} }`));
  const answers = await drill.answersDuring(BLIND_MS);
  await cluster.shell(master.id, UNDROP);
  await drill.answersDuring(5 * SECOND);

  const terminated = figure(await drill.secondsOffered(() => terminate(node)));
  console.log(
    table(['Minion', 'Runs', 'Median, s', 'Longest, s'], [...rows, ['terminated', '1', terminated, terminated]]),
  );
  console.log(
    `With every probe dropped, ${answers.filter((it) => !it).length} of ${answers.length} requests were refused.`,
  );
  console.log(hardware());
}

await offlineScript({ install: () => prepare(CONTEXT), needsRoot: true }, async () => {
  const signal = interruption();
  await cluster.copyRelease();
  try {
    await cluster.up('--example');
    const api = new KubeClient(readKubeconfig(cluster.report.kubeconfig));
    await measure(new Drill(api, signal)).finally(() => api.close());
  } finally {
    await cluster.remove();
    await cluster.removeHome();
  }
});
