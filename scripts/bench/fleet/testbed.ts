// A fresh etcd and API server, the stand-ins, a matchmaker and one contender.
import { type ChildProcess, fork } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import { sum } from '../../../src/base/collections.js';
import { messageOf } from '../../../src/base/errors.js';
import { done, type Look, notYet, waitFor } from '../../../src/base/wait.js';
import type { Connection, Index } from '../../../src/kube/index.js';
import { Fleet, fleetNameOf, GameServer, isReady } from '../../../src/resources/index.js';
import { type ApiServer, startApiServer } from '../../../test/support/api-server.js';
import type { Contender } from './contenders.js';
import type { Delivery, Order } from './matchmaker.js';
import { CountingClient, cpuSecondsOf, growth, residentMibOf, writesAnswered } from './meters.js';
import { StandIns } from './stand-ins.js';

const NAMESPACE = 'default';
export const FIRST_IMAGE = 'game:1';
const NO_FAIRNESS = [
  '--enable-priority-and-fairness=false',
  '--max-requests-inflight=0',
  '--max-mutating-requests-inflight=0',
];
export const nodeName = (n: number): string => `node-${n}`;

export function templateOf(image: string): Fleet['spec']['template'] {
  const containers = [{ name: 'game', image, resources: { requests: { cpu: '20m', memory: '64Mi' } } }];
  return { spec: { ports: [{ name: 'default', containerPort: 7654 }], template: { spec: { containers } } } };
}

/** The groups in which a server is counted: `all` and `ready`, each of its fleet, its image and its node. */
function groupsOf(server: GameServer): string[] {
  const places = [fleetNameOf(server), server.spec.template.spec.containers[0]?.image, server.status.nodeName];
  return places.flatMap((place) => (isReady(server) ? [`all ${place}`, `ready ${place}`] : [`all ${place}`]));
}

/** A service account that may do anything. Unlike for `system:masters`, the API server's priority and fairness apply. */
async function account({ admin }: ApiServer, namespace: string, name: string): Promise<[string, string]> {
  const post = (path: string, body: object): Promise<unknown> => admin.request({ method: 'POST', path, body });
  if (namespace !== NAMESPACE) await post('/api/v1/namespaces', { metadata: { name: namespace } });
  await post(`/api/v1/namespaces/${namespace}/serviceaccounts`, { metadata: { name } });
  await post('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
    metadata: { name: `bench-${name}` },
    subjects: [{ kind: 'ServiceAccount', namespace, name }],
    roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
  });
  return [namespace, name];
}

export interface Setup {
  readonly nodes: number;
  /** Turns the API server's priority and fairness off. */
  readonly noFairness?: boolean;
}

export class Testbed {
  readonly api: CountingClient;
  readonly standIns: StandIns;
  /** The name of the server in each answer so far. */
  readonly handedOut: string[] = [];
  /** What was said in place of a server. One was free for every request. */
  readonly refusals: string[] = [];
  private readonly groups: Index<GameServer>;
  private readonly matchmaker: ChildProcess;
  private readonly stop = new AbortController();
  private playing: Promise<void> | undefined;

  private constructor(
    readonly contender: Contender,
    readonly server: ApiServer,
    private readonly kubeconfig: string,
    connections: { standIns: Connection; matchmaker: Connection },
  ) {
    this.api = new CountingClient(connections.standIns, { userAgent: 'stand-ins' });
    this.standIns = new StandIns(this.api);
    this.groups = this.standIns.servers.index(groupsOf);
    const env = { ...process.env, CONNECTION: JSON.stringify(connections.matchmaker) };
    this.matchmaker = fork(join(import.meta.dirname, 'matchmaker.ts'), { env });
    setMaxListeners(0, this.stop.signal);
  }

  /** Runs `work` once the contender serves, and takes everything down afterwards. */
  static async use<T>(
    contender: Contender,
    { nodes, noFairness }: Setup,
    work: (testbed: Testbed) => Promise<T>,
  ): Promise<T> {
    const server = await startApiServer({ flags: noFairness ? NO_FAIRNESS : [] });
    let testbed: Testbed | undefined;
    try {
      testbed = new Testbed(
        contender,
        server,
        await server.kubeconfigFor(...(await account(server, ...contender.account))),
        {
          standIns: await server.connectionFor(...(await account(server, NAMESPACE, 'stand-ins'))),
          matchmaker: await server.connectionFor(...(await account(server, NAMESPACE, 'matchmaker'))),
        },
      );
      await testbed.start(nodes);
      return await work(testbed);
    } finally {
      await testbed?.close();
      await server.close();
    }
  }

  /** How many servers the stand-ins see of a fleet, with an image, or on a node. */
  count(which: 'all' | 'ready', place: string): number {
    return this.groups.count(`${which} ${place}`);
  }

  until<T>(subject: string, look: () => Look<T> | Promise<Look<T>>, everyMs = 20): Promise<T> {
    return waitFor(subject, { everyMs, withinMs: 15 * MINUTE }, async () => {
      await this.server.programs.expectRunning();
      return look();
    });
  }

  /** Makes a fleet of no servers, and returns once the contender has taken it up. */
  async addFleet(name: string): Promise<void> {
    const strategy = { type: 'RollingUpdate', rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } };
    const spec = { replicas: 0, strategy, template: templateOf(FIRST_IMAGE) } as Fleet['spec'];
    await this.persist(`fleet ${name}`, () =>
      this.api.create(Fleet, { metadata: { namespace: NAMESPACE, name }, spec }),
    );
    await this.until(`a set of fleet ${name}`, () =>
      [...this.standIns.sets.values()].some((set) => fleetNameOf(set) === name) ? done(true) : notYet('none'),
    );
  }

  async changeFleet(name: string, spec: Partial<Fleet['spec']>): Promise<void> {
    await this.api.patch(Fleet, { namespace: NAMESPACE, name }, { merge: { spec } });
  }

  async scale(fleet: string, replicas: number): Promise<void> {
    await this.changeFleet(fleet, { replicas });
    await this.until(`${replicas} Ready servers`, () => {
      const [ready, all] = [this.count('ready', fleet), this.count('all', fleet)];
      return ready === replicas && all === replicas ? done(true) : notYet(`${ready} of ${all}`);
    });
  }

  /** Returns only the answers that hold a server. */
  async allocate(order: Order): Promise<Delivery> {
    const { answers, seconds } = await this.deliver(order);
    for (const { state, gameServerName = '' } of answers) {
      if (state === 'Allocated') this.handedOut.push(gameServerName);
      else this.refusals.push(state);
    }
    return { answers: answers.filter(({ state }) => state === 'Allocated'), seconds };
  }

  stopAllocating(): void {
    this.matchmaker.send('enough');
  }

  async stopBatching(): Promise<void> {
    if (!this.contender.stopBatching) return;
    await this.contender.stopBatching(this.server, this.kubeconfig);
    await this.allocationServed();
  }

  /** The writes so far, once every fleet's status is right and a second has passed with none but those to leases. */
  async writesAtRest(): Promise<Map<string, number>> {
    let last: Map<string, number> | undefined;
    const look = async (): Promise<Look<Map<string, number>>> => {
      const isBehind = ({ metadata, status }: Fleet): boolean =>
        (status?.readyReplicas ?? 0) !== this.count('ready', metadata.name);
      if ((await this.api.list(Fleet)).items.some(isBehind)) return notYet("a fleet's status that is behind");
      const before = last;
      last = await writesAnswered(this.api);
      const busy = [...growth(before ?? new Map(), last).keys()].filter((key) => !key.includes(' leases '));
      return busy.length === 0 ? done(last) : notYet(busy.join(', '));
    };
    return this.until('the writes to end', look, SECOND);
  }

  cpuSeconds(): Map<string, number> {
    const of = (...names: readonly string[]): number =>
      sum(names, (name) => cpuSecondsOf(this.server.programs.pidOf(name)));
    return new Map([
      ['controller', of(...this.contender.programs)],
      ['API server', of('kube-apiserver')],
      ['etcd', of('etcd')],
      ['stand-ins', cpuSecondsOf(process.pid) + cpuSecondsOf(this.matchmaker.pid)],
    ]);
  }

  controllerMib(): number {
    return sum(this.contender.programs, (name) => residentMibOf(this.server.programs.pidOf(name)));
  }

  private async start(nodes: number): Promise<void> {
    for (let n = 0; n < nodes; n++) await this.standIns.addNode(nodeName(n));
    await this.contender.start(this.server, this.kubeconfig);
    if (!this.contender.isBare) await this.allocationServed();
    this.playing = this.standIns.run(this.stop.signal);
  }

  private async deliver(order: Order): Promise<Delivery> {
    this.matchmaker.send(order);
    const [delivery] = (await once(this.matchmaker, 'message', {
      signal: AbortSignal.timeout(order.forMs + MINUTE),
    })) as [Delivery];
    return delivery;
  }

  private allocationServed(): Promise<void> {
    return this.persist('allocations to be served', async () => {
      const { answers } = await this.deliver({ fleet: 'none', count: 1, pace: { clients: 1 }, forMs: MINUTE });
      if (answers[0]?.state !== 'UnAllocated') throw new Error(answers[0]?.state);
    });
  }

  private async persist(subject: string, attempt: () => Promise<unknown>): Promise<void> {
    await waitFor(subject, { everyMs: 200, withinMs: 3 * MINUTE }, async () => {
      await this.server.programs.expectRunning();
      return attempt().then(done, (error: unknown) => notYet(messageOf(error)));
    });
  }

  private async close(): Promise<void> {
    this.matchmaker.kill();
    this.stop.abort();
    await this.playing;
    this.api.close();
  }
}
