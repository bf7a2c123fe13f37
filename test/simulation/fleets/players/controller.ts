import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { messageOf } from '../../../../src/base/errors.js';
import { Allocator } from '../../../../src/controller/allocation/allocator.js';
import { autoscalerPart } from '../../../../src/controller/autoscaler/index.js';
import { type ControllerContext, createContext, type Part } from '../../../../src/controller/context.js';
import { fleetsPart } from '../../../../src/controller/fleets/index.js';
import { budgetsPart } from '../../../../src/controller/servers/budgets.js';
import { serversPart } from '../../../../src/controller/servers/index.js';
import { setsPart } from '../../../../src/controller/sets/index.js';
import { serveTerm } from '../../../../src/controller/term.js';
import type { ControllerSettings } from '../../../../src/install/controller-settings.js';
import { whileLeader } from '../../../../src/kube/index.js';
import { SYSTEM_NAMESPACE } from '../../../../src/resources/index.js';
import { ProcessClock } from '../timeline.js';
import type { Author, World } from '../world.js';

const RECONCILERS = [fleetsPart, setsPart, serversPart, budgetsPart, autoscalerPart];

/** One process of the real controller, without its listeners. */
export class Controller {
  readonly clock: ProcessClock;
  readonly context: ControllerContext;
  readonly allocator: Allocator;
  author: Author;
  private cutUntil = 0;
  private term: AbortSignal | undefined;
  private readonly stopping = new AbortController();

  /** One with no `identity` leads without the lease, as if its clock had failed it. */
  constructor(
    world: World,
    settings: ControllerSettings,
    readonly identity: string | undefined,
  ) {
    const { time } = world;
    const clock = (this.clock = new ProcessClock(time));
    const api = world.connect(this, 'controllers');
    const ignore = () => {};
    const log = { debug: ignore, info: ignore, warn: (_: unknown, message: string) => world.complain(message) };
    this.author = { role: 'controller', name: identity ?? 'usurper', since: world.api.version };
    this.context = createContext({ api, clock, random: time.random, log: log as unknown as Logger, settings });
    const parts = RECONCILERS.map((makePart) => makePart(this.context));
    this.allocator = new Allocator(this.context);
    const allocation: Part = { lead: async (term) => (this.term = term) };
    const lead = (term: AbortSignal) => {
      this.author = { ...this.author, since: world.api.version };
      return serveTerm(this.context, [...parts, allocation], term);
    };
    const { signal } = this.stopping;
    setMaxListeners(0, signal);
    const onError = (error: unknown) => world.complain(messageOf(error));
    const lease = { api, clock, namespace: SYSTEM_NAMESPACE, name: 'controller', signal, onError };
    (identity ? whileLeader({ ...lease, identity }, lead) : lead(signal)).catch(time.fail);
  }

  get isCut() {
    return this.clock.now() < this.cutUntil;
  }

  get believesItLeads() {
    return this.term?.aborted === false;
  }

  cutOff(forMs: number) {
    this.cutUntil = this.clock.now() + forMs;
  }

  stop() {
    this.stopping.abort();
  }
}

/** The controller's processes, and what befalls them. */
export class Controllers {
  private readonly running = new Set<Controller>();
  private started = 0;

  constructor(
    private readonly world: World,
    private readonly settings: ControllerSettings,
  ) {
    this.start(this.newIdentity());
  }

  get leaders() {
    return [...this.running].filter(({ believesItLeads }) => believesItLeads);
  }

  get all() {
    return [...this.running];
  }

  /** The kubelet starts it again under the same name, so it leads at once, with its last requests still under way. */
  crash(controller: Controller) {
    controller.clock.kill();
    this.running.delete(controller);
    if (controller.identity) this.start(controller.identity);
  }

  replace(controller: Controller) {
    controller.stop();
    this.running.delete(controller);
    if (controller.identity) this.start(this.newIdentity());
  }

  /** So that there is someone to take over from one that is frozen or cut off. */
  addStandby() {
    if (this.all.filter(({ identity }) => identity).length < 2) this.start(this.newIdentity());
  }

  addSecondLeader(forMs: number) {
    const usurper = this.start(undefined);
    this.world.time.after(forMs, () => this.replace(usurper));
  }

  private newIdentity() {
    return `controller-${++this.started}`;
  }

  private start(identity: string | undefined) {
    const controller = new Controller(this.world, this.settings, identity);
    this.running.add(controller);
    return controller;
  }
}
