// The real controller, with its own RBAC, against a real API server and scheduler. Only kubelets and games are played.
import { setMaxListeners } from 'node:events';
import { pino } from 'pino';
import { afterAll, beforeAll } from 'vitest';
import { type Clock, systemClock } from '../../src/base/clock.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';
import type { ReadLog } from '../../src/controller/ended/read-log.js';
import { runController } from '../../src/controller/run.js';
import type { ControllerSettings } from '../../src/install/controller-settings.js';
import { installForProcess, pointAtProcess, waitUntilServing } from '../../src/install/index.js';
import { Namespace, Pod } from '../../src/resources/core/index.js';
import { CONTROLLER_NAME, SYSTEM_NAMESPACE } from '../../src/resources/index.js';
import { type ApiServer, type ApiServerOptions, freePort, HOST_ADDRESS, startApiServer } from './api-server.js';
import { Arena } from './arena.js';
import { MeddlingApi } from './meddling-api.js';
import { type NodeOptions, StandIns } from './stand-ins.js';

export interface GameClusterOptions extends ApiServerOptions {
  settings?: Partial<ControllerSettings>;
  clock?: Clock;
  /** Stands in for the kubelets' logs. */
  readLog?: ReadLog;
}

export class GameCluster {
  server!: ApiServer;
  /** The controller's own client. */
  controllerApi!: MeddlingApi;
  standIns!: StandIns;
  httpPort = 0;
  /** The controller's log. CONTROLLER_LOG=1 also prints it. */
  readonly log: Record<string, unknown>[] = [];
  private readonly stop = new AbortController();
  private playing: Promise<void> | undefined;
  private controller: { stop: AbortController; ended: Promise<void> } | undefined;

  constructor(private readonly options: GameClusterOptions = {}) {}

  get admin() {
    return this.server.admin;
  }

  async start() {
    this.server = await startApiServer({ scheduler: true, ...this.options });
    await installForProcess(this.admin, { clock: systemClock });
    this.controllerApi = new MeddlingApi(await this.server.connectionFor(SYSTEM_NAMESPACE, CONTROLLER_NAME));
    this.standIns = new StandIns(this.admin);
    setMaxListeners(0, this.stop.signal);
    this.playing = this.standIns.run(this.stop.signal);
    await Promise.all([this.startController(), this.options.scheduler === false || this.schedulerStarted()]);
  }

  /** On a busy machine that takes long enough to use up a test's own patience. */
  private async schedulerStarted() {
    const metadata = { namespace: 'default', name: 'scheduler-probe' };
    await this.admin.create(Pod, { metadata, spec: { containers: [{ name: 'none', image: 'none' }] } });
    await waitFor('the scheduler', { everyMs: 100, withinMs: 150_000 }, async () =>
      (await this.admin.get(Pod, metadata)).status?.conditions ? done(true) : notYet('no verdict'),
    );
    await this.admin.delete(Pod, metadata);
  }

  async startController(settings = this.options.settings) {
    const write = (line: string) => {
      this.log.push(JSON.parse(line) as Record<string, unknown>);
      if (process.env.CONTROLLER_LOG) process.stderr.write(line);
    };
    const stop = new AbortController();
    this.httpPort = await freePort();
    const ended = runController({
      api: this.controllerApi,
      clock: this.options.clock ?? systemClock,
      random: Math.random,
      log: pino({ base: null }, { write }),
      settings: { portRanges: { default: '7000-8000' }, reservedPorts: [], ...settings },
      readLog: this.options.readLog,
      identity: 'test',
      address: HOST_ADDRESS,
      tlsPort: 0,
      httpPort: this.httpPort,
      announce: (port, signal) =>
        pointAtProcess(this.admin, { address: HOST_ADDRESS, port }, { clock: systemClock, signal }),
      signal: stop.signal,
    });
    this.controller = { stop, ended };
    const isReady = async () => (await this.http('/readyz').catch(() => undefined))?.ok;
    const serving = waitFor('the controller to be ready', { everyMs: 50, withinMs: 60_000 }, async () =>
      (await isReady()) ? done(true) : notYet(JSON.stringify(this.log.at(-1))),
    ).then(() => waitUntilServing(this.admin, { clock: systemClock, withinMs: 60_000 }));
    await Promise.race([ended, serving]);
  }

  async stopController() {
    this.controller?.stop.abort();
    await this.controller?.ended;
  }

  http(path: string) {
    return fetch(`http://${HOST_ADDRESS}:${this.httpPort}${path}`);
  }

  /** A namespace with nodes of its own, so that tests can run side by side. */
  async arena(name: string, nodes = 1, options?: NodeOptions) {
    await this.admin.create(Namespace, { metadata: { name } });
    const arena = new Arena(name, this.admin, this.standIns);
    for (let n = 0; n < nodes; n++) await arena.addNode(options);
    return arena;
  }

  async close() {
    await this.stopController();
    this.stop.abort();
    await this.playing;
    this.controllerApi?.close();
    await this.server?.close();
  }
}

/** One cluster for the whole test file. */
export function useGameCluster(options?: GameClusterOptions) {
  const cluster = new GameCluster(options);
  beforeAll(() => cluster.start());
  afterAll(() => cluster.close());
  return cluster;
}
