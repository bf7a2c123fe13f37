// One term of the scaler: look, decide, plan and execute, for ever. It takes the lock only for a round that needs it.
import type { Logger } from 'pino';
import { consoleOutput, isOverLaunchQuota, isRefusal } from '../aws/index.js';
import { type Clock, pause, SECOND } from '../base/clock.js';
import { KubeUpError, messageOf } from '../base/errors.js';
import type { ScalerSettings } from '../install/scaler.js';
import type { KubeApi } from '../kube/index.js';
import * as machines from '../machines/index.js';
import { alsoStoppedBy, type Holder } from '../records/holder.js';
import { launchRecordOf, storedInputsOf } from '../records/launches.js';
import { holdingLock } from '../records/lock.js';
import { isNodeReady } from '../resources/core/index.js';
import { ClusterGoneError, type CloudView, CloudWatch } from './cloud-watch.js';
import { ClusterWatch } from './cluster-watch.js';
import { deedOf, reasonOf } from './explain.js';
import { Failures } from './failures.js';
import { Memory } from './memory.js';
import type { ScalerMetrics } from './metrics.js';
import { failureProblem, problemsOf } from './problems.js';
import { Reporter } from './reporter.js';
import { needsFreshLook, tasksOf } from './tasks.js';

const BETWEEN_ROUNDS_MS = SECOND / 2;
const WHILE_BUSY_MS = SECOND;
const WHILE_IDLE_MS = 5 * SECOND;
const LOCK_WITHIN_MS = 5 * SECOND;
const CONSOLE_WITHIN_MS = 3 * SECOND;
const LOOKING = 'read the cluster in AWS';
const LOCKING = 'change the cluster in AWS';

export interface ScalerContext {
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly log: Logger;
  readonly metrics: ScalerMetrics;
  readonly settings: ScalerSettings;
  /** Called again after each failure, since the master may have been given another role. */
  readonly connect: () => Promise<Holder>;
  /** Told after each look at AWS that worked. */
  readonly onLook?: () => void;
}

interface Plan {
  readonly view: CloudView;
  readonly seen: machines.Seen;
  readonly decision: ReturnType<Memory['decide']>;
  readonly tasks: ReadonlyMap<string, readonly machines.Action[]>;
  /** Whether it waits for something that no watch will tell of. */
  readonly isBusy: boolean;
}

export class Scaler {
  private readonly cluster: ClusterWatch;
  private readonly cloud: CloudWatch;
  private readonly memory: Memory;
  private readonly reporter: Reporter;
  private readonly failures = new Failures();
  private holder: Holder | undefined;
  private news = new AbortController();
  private roster = '';

  constructor(
    private readonly context: ScalerContext,
    private readonly signal: AbortSignal,
  ) {
    const { api, clock, log, settings } = context;
    this.cluster = new ClusterWatch(
      api,
      clock,
      () => this.news.abort(''),
      (error) => log.warn(messageOf(error)),
    );
    this.cloud = new CloudWatch(settings);
    this.reporter = new Reporter(context);
    this.memory = new Memory(clock.now(), ({ instance, message }) =>
      this.reporter.tell(
        { group: machines.groupOf(instance) ?? null, action: 'give-up', reason: 'boot', message },
        'warning',
      ),
    );
  }

  /** Ends only when the signal aborts. */
  async run(): Promise<void> {
    const { signal } = this;
    const { clock, log } = this.context;
    await this.cluster.start(signal);
    await this.reporter.start().catch((error: unknown) => log.warn(messageOf(error)));
    signal.addEventListener('abort', () => this.news.abort(), { once: true });
    while (!signal.aborted) {
      this.news = new AbortController();
      const isBusy = await this.round().catch((error: unknown) => {
        if (!signal.aborted) log.warn(error instanceof KubeUpError ? error.message : error);
        return true;
      });
      await pause(clock, BETWEEN_ROUNDS_MS, signal);
      const restMs = (isBusy ? WHILE_BUSY_MS : WHILE_IDLE_MS) - BETWEEN_ROUNDS_MS;
      await pause(clock, restMs, this.news.signal).catch(() => undefined);
    }
  }

  /** Returns whether the next round should come soon. */
  private async round(): Promise<boolean> {
    const { clock } = this.context;
    await this.lookIfDue();
    let plan = this.cloud.view && this.plan(this.cloud.view, this.cluster.state);
    if (plan) {
      const needsLock = this.dueIn(plan).some(([, actions]) => actions.some(needsFreshLook));
      if (!needsLock) this.failures.clear(LOCKING);
      const done = needsLock ? await this.attempt(LOCKING, (holder) => this.actUnderLock(holder)) : undefined;
      if (!done) await this.carryOut(plan, this.holder, (action) => !needsFreshLook(action));
      plan = done ?? plan;
      this.failures.keepOnly(new Set([LOOKING, LOCKING, ...plan.tasks.keys()]));
      await this.examineBoots();
    }
    const { decision } = plan ?? {};
    const groups = decision?.groups.map((one) => {
      const { name, min, max } = one.group;
      return { name, min, max, needed: one.needed, reason: reasonOf(one, decision) };
    });
    const problems = [
      ...this.failures.lasting(clock.now()).map(failureProblem),
      ...(decision ? problemsOf(decision, this.memory, clock.now()) : []),
    ];
    const isPublished = await this.reporter.publish({ groups: groups ?? [], problems }, decision?.minions ?? []);
    return !isPublished || (plan?.isBusy ?? true);
  }

  private async lookIfDue(): Promise<void> {
    const { nodes } = this.cluster.state;
    const roster = [...nodes].map(([name, node]) => `${name} ${isNodeReady(node)}`).join();
    if (roster !== this.roster) this.cloud.hurry();
    this.roster = roster;
    if (!this.cloud.isDue(this.context.clock.now())) return;
    if (await this.attempt(LOOKING, (holder) => this.cloud.look(holder, nodes))) this.context.onLook?.();
  }

  /** Nothing, if AWS fails now or did a moment ago. */
  private async attempt<T>(task: string, work: (holder: Holder) => Promise<T>): Promise<T | undefined> {
    const { clock, connect } = this.context;
    if ([task, LOOKING].some((one) => this.failures.isResting(one, clock.now()))) return undefined;
    try {
      if (!this.holder || this.failures.has(LOOKING)) this.holder = alsoStoppedBy(await connect(), this.signal);
      const result = await work(this.holder);
      this.failures.clear(task);
      return result;
    } catch (error) {
      this.noteFailure(task, error);
      if (error instanceof ClusterGoneError) this.cloud.view = undefined;
      this.memory.boots.startDeadlinesAgain(clock.now());
      return undefined;
    }
  }

  private noteFailure(task: string, error: unknown): void {
    this.signal.throwIfAborted();
    this.context.log.warn(error instanceof KubeUpError ? {} : { err: error }, `Cannot ${task}: ${messageOf(error)}`);
    this.failures.note(task, error, this.context.clock.now());
  }

  /** Here nothing that could end a match comes from a watch or an earlier look. */
  private actUnderLock(holder: Holder): Promise<Plan> {
    const { api } = this.context;
    const request = { command: 'the scaler', tags: this.cloud.view?.settings.tags, withinMs: LOCK_WITHIN_MS };
    return holdingLock(holder, request, async (locked, lock) => {
      const state = await machines.readCluster(machines.freshLister(api, locked.signal));
      const view = await this.cloud.look(locked, state.nodes).catch(async (error: unknown) => {
        // A `down` came between, and this lock must not outlive it.
        if (error instanceof ClusterGoneError) await lock.dissolve([]);
        throw error;
      });
      const going = [...this.plan(view, state).tasks.values()]
        .flat()
        .flatMap((action) => (action.do === 'remove' ? action.instance.id : []));
      const plan = this.plan(view, state, await machines.readContents(api, going));
      await this.carryOut(plan, locked, (action) => action.do !== 'remove' || going.includes(action.instance.id));
      return plan;
    });
  }

  private plan(view: CloudView, state: machines.ClusterState, fresh?: machines.ClusterState['contents']): Plan {
    const glance = { ...view.seen, cluster: state };
    const decision = this.memory.decide(view, glance, this.cluster.objects, this.context.clock.now());
    const wanted = { settings: view.settings, choices: decision.choices, renewal: decision.renewals };
    const needed = glance.instances.filter((instance) => machines.needsContents(glance, wanted, instance));
    const contents = new Map(needed.map(({ id }) => [id, fresh?.get(id) ?? this.cluster.contentsOf(id)]));
    const seen = { ...glance, cluster: { ...state, contents } };
    // The brake is for what is only silent. A fenced minion goes on its agent's word.
    const isHeld = (action: machines.Action): boolean => action.do === 'remove' && !machines.isFenced(action.instance);
    const actions = machines.planMachines(seen, wanted).filter((action) => !(decision.brake && isHeld(action)));
    // A join token may be missing because a command knows that its minion has ended.
    if (actions.some((action) => action.do === 'await listing' || action.do === 'offer token')) this.cloud.hurry();
    const isBusy = actions.some(
      (action) => !('phase' in action && action.phase === 'draining' && action.do === 'wait'),
    );
    return { view, seen, decision, tasks: tasksOf(actions), isBusy };
  }

  private dueIn({ tasks }: Plan): [string, readonly machines.Action[]][] {
    return [...tasks].filter(([task]) => !this.failures.isResting(task, this.context.clock.now()));
  }

  private async carryOut(
    plan: Plan,
    holder: Holder | undefined,
    mayDo: (action: machines.Action) => boolean,
  ): Promise<void> {
    if (!holder) return;
    const { api } = this.context;
    const { joinKey, clusterCaCert } = this.context.settings;
    const { store, record, settings, catalog, routeTableId } = plan.view;
    const site: machines.Site = {
      ...{ api, joinKey, clusterCaCert, routeTableId, aws: holder.aws },
      ...storedInputsOf(record, settings),
      ...launchRecordOf(store),
      launching: catalog.launching,
    };
    const work = this.dueIn(plan).map(async ([task, all]) => {
      const actions = all.filter(mayDo);
      if (actions.length === 0) return;
      try {
        this.takeIn(plan, actions, await machines.execute(site, actions));
        this.failures.clear(task);
      } catch (error) {
        for (const action of actions) if (action.do === 'launch') this.noteFailedLaunch(action, error);
        this.noteFailure(task, error);
      } finally {
        if (actions.some(machines.needsLock)) this.cloud.expect([]);
      }
    });
    await Promise.allSettled(work);
    this.signal.throwIfAborted();
  }

  private noteFailedLaunch({ group, type }: machines.Action & { do: 'launch' }, error: unknown): void {
    this.cloud.doubtCatalog();
    // An organisation's policy may forbid one type and allow the next.
    const message = messageOf(error);
    if (type && isRefusal(error) && this.memory.passOver(group, { type }, message, this.context.clock.now())) {
      this.reporter.tell({ group: group.name, action: 'avoid-type', reason: 'refused', message }, 'warning');
    }
  }

  /** Throws what the executor only noted, if the same task should rest before it is tried again. */
  private takeIn({ decision, seen }: Plan, actions: readonly machines.Action[], outcome: machines.Outcome): void {
    const now = this.context.clock.now();
    if (outcome.launched.length > 0) this.cloud.expect(outcome.launched);
    for (const [instance, { message }] of outcome.unrouted) {
      this.memory.boots.fail({ instance, message: `${instance.id} could get no route. ${message}` }, now);
    }
    const [refusal] = [...outcome.refusals.values()].map(
      (text) => new KubeUpError(text, { remedy: 'Let its disruption budget allow the eviction.' }),
    );
    const error = outcome.passingError ?? [...outcome.unremoved.values(), ...outcome.unrouted.values()][0] ?? refusal;
    if (error) throw error;
    for (const action of actions) {
      const deed = deedOf(action, outcome, decision, seen);
      if (deed) this.reporter.tell(deed);
      if (action.do === 'drain' && action.reason === 'idle') this.memory.noteIdleDrain(deed?.group ?? '');
      const shortfall = action.do === 'launch' && outcome.shortfalls.get(action.group.name);
      if (!shortfall || !action.type) continue;
      // A quota holds in every zone.
      const zone = isOverLaunchQuota(shortfall.cause) ? undefined : action.zone;
      this.memory.noteShortage(action.group.name, { type: action.type, zone }, shortfall.message, now);
      this.reporter.tell(
        { group: action.group.name, action: 'avoid-type', reason: 'capacity', message: shortfall.message },
        'warning',
      );
    }
  }

  private async examineBoots(): Promise<void> {
    const { holder } = this;
    const { boots } = this.memory;
    const { clock } = this.context;
    if (!holder || this.failures.isResting(LOOKING, clock.now())) return;
    const reads = boots.toExamine(clock.now()).map(async (instance) => {
      const log = await holder.aws.briefly(CONSOLE_WITHIN_MS, (aws) => consoleOutput(aws, instance.id));
      boots.examined(instance, log ?? '', clock.now());
    });
    await Promise.all(reads);
  }
}
