// Plays the steps of one history.
import assert from 'node:assert/strict';
import type { Identity } from '../../../src/base/certificates.js';
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import { messageOf } from '../../../src/base/errors.js';
import type { Kind } from '../../../src/base/kube-object.js';
import { done, notYet, waitFor } from '../../../src/base/wait.js';
import type { CallRecord } from '../../../src/local/front/index.js';
import { AGENT_ANNOTATIONS } from '../../../src/resources/agent.js';
import { conditionOf, Node } from '../../../src/resources/core/index.js';
import { GameServer, isIdle } from '../../../src/resources/index.js';
import type { TestCloud } from '../../support/cloud.js';
import { SkippingClock } from '../../support/skipping-clock.js';
import type { Change } from '../fleets/model/api-model.js';
import { byId } from '../provision/account.js';
import { isStop, Operators } from '../provision/commands.js';
import type { Command } from '../provision/histories.js';
import { tell } from '../provision/playing.js';
import { checkStillNoProblem, foundNoProblem } from '../provision/promises.js';
import type { Observer } from '../simulate.js';
import { EVENTS, TROUBLES } from './events.js';
import type { Happening, Step } from './histories.js';
import { PORTS_PER_NODE, type Traits } from './model/cluster.js';
import type { Machine } from './model/machine.js';
import { World } from './model/world.js';
import { checkEnding, startOf } from './promises.js';
import { Referee } from './referee.js';
import { unrestIn } from './rest.js';

// Long enough for a new minion to get an idle server, which most events need.
const SERVER_START_MS = 3 * SECOND;
// Longer than the scaler waits for a boot.
const REST_WITHIN_MS = 15 * MINUTE;
// Longer than its pause after three stand-ins have failed.
const RENEWED_WITHIN_MS = 30 * MINUTE;
// Until every outage is over, and every spot notice has come true.
const CALM_MS = 130 * SECOND;

export class Play {
  private readonly clock = new SkippingClock();
  readonly world: World;
  readonly referee: Referee;
  private readonly operators: Operators;
  /** This step's events that wait for a call or a write. */
  private ambushes = new Set<NonNullable<Step['during']>[number]>();
  private cancels: (() => void)[] = [];
  /** What has gone wrong since this step began. */
  private readonly troubled = new Set<Machine>();
  private hadOutage = false;
  private startedAt = 0;
  private followsGrow = false;
  private emptyAccount: string[] = [];
  /** Told of each call and write once it has acted. */
  onDeed?: () => void;

  constructor(
    private readonly cloud: TestCloud,
    traits: Traits,
    { authority, home }: { authority: Identity; home: string },
    private readonly observer: Observer,
  ) {
    this.operators = new Operators(cloud, ['default'], { folders: { state: home, cache: home } });
    this.world = new World(this.clock, traits, authority, cloud, {
      onKill: () => observer.count('the scaler is killed'),
      onLaunch: () => this.referee.checkLimit(),
      onAct: (what) => this.trace(what),
      onError: (error) => this.referee.broken.add(messageOf(error)),
      onList: (kind) => void (kind === (GameServer as Kind) && (this.referee.lookedAt = this.clock.now())),
      onWrite: (action) => {
        this.trace(`> ${action}`);
        this.operators.onClusterWrite(action);
        this.reach(action);
      },
    });
    this.referee = new Referee(this.world, observer.count);
    this.world.api.onChange(Node, (change) => this.noteNews(change));
  }

  async begin(visibleAfterMs: number) {
    const onCall = (call: CallRecord) => {
      if (call.changing && call.service === 'ec2') this.trace(`> ${call.action} ${call.outcome}`);
      this.referee.onCall(call, this.operators.commandOf(call) ?? { name: 'the scaler' });
      this.world.scaler.onCall(call);
      this.operators.onCall(call);
      this.reach(call.action);
    };
    await this.cloud.reset({ clock: this.clock, datacenter: this.world, emptyPages: false, visibleAfterMs, onCall });
    this.emptyAccount = await this.inAccount();
  }

  async end() {
    await this.world.close();
    await this.cloud.stopFront();
    this.clock.stop();
  }

  async step({ scaler = [], before = [], rests, waitMs, commands, lastsMs = 0, during = [] }: Step) {
    const { world, referee, observer } = this;
    this.cancels.push(...scaler.map((mishap) => world.scaler.inject(mishap)));
    const scalerMayStall = scaler.some(({ kind }) => kind !== 'kill');
    referee.mayStall ||= scalerMayStall;
    if (before.length > 0) await this.cloud.pass(SERVER_START_MS);
    for (const happening of before) await this.befall(happening);
    if (rests) await this.rest();
    if (waitMs) await this.cloud.pass(waitMs);

    const start = startOf(world);
    this.troubled.clear();
    this.hadOutage = world.outage !== undefined;
    referee.lookedAt = this.startedAt = start.at;
    referee.mayStall =
      scalerMayStall || this.hadOutage || commands.some(({ mishaps }) => mishaps?.some((one) => !isStop(one)));
    this.ambushes = new Set(during);
    this.reach(undefined);
    if (commands.length > 1) observer.count('two commands at once');

    const checkReady = this.watchReady();
    const outcomes = await Promise.all(
      commands.map(async (command, index) => {
        const outcome = await this.run(command);
        const rivals = commands.toSpliced(index, 1).map(({ name }) => name);
        const { troubled, followsGrow } = this;
        checkEnding(world, { outcome, start, rivals, wasCalm: this.isCalm(), troubled, followsGrow }, observer.count);
        return outcome;
      }),
    );
    if (lastsMs) await this.cloud.pass(start.at + lastsMs - this.clock.now());
    this.checkReferee();
    const isOnlyRenewal = commands.every(({ name, force }) => name === 'replace' && !force) && during.length === 0;
    if (isOnlyRenewal && commands.length > 0) checkReady();
    const grows = outcomes.filter(({ command }) => command.name === 'grow');
    if (grows.length > 0) this.followsGrow = grows.some(({ report }) => !report);
    this.ambushes.clear();
    for (const cancel of this.cancels.splice(0)) cancel();
    // A scaler moves on between two looks.
    if (foundNoProblem(outcomes) && this.isCalm() && !world.scaler.isDeployed) {
      const status = await this.run({ name: 'status' });
      if (this.isCalm()) checkStillNoProblem(status);
    }
    return outcomes;
  }

  /** Waits until the scaler, if there is one, has nothing left to do. */
  async rest() {
    const { clock, world, referee } = this;
    await waitFor('the scaler to come to rest', { clock, everyMs: SECOND, withinMs: REST_WITHIN_MS }, () => {
      this.checkReferee();
      const { isDeployed, lacksRole } = world.scaler;
      const unrest = referee.limits && isDeployed && !lacksRole && unrestIn(world, referee.limits);
      return unrest ? notYet(unrest) : done(undefined);
    });
  }

  /** Once nothing stands in its way, a renewal ends. After that nothing more is renewed. */
  async finishRenewal() {
    const { clock, world, referee, observer } = this;
    const { renewals } = referee;
    const replace = { name: 'replace', deadlineMs: 10 * MINUTE } as const;
    const isUnsettled = world.outage !== undefined || world.minions.some(({ wasTroubled }) => wasTroubled);
    // In a group of a fixed size, Ready servers wait for ever for room that a fleet too large for it never leaves.
    const { size, max } = renewals.record!.settings.groups[0]!;
    if (max === undefined) world.idleServers = Math.min(world.idleServers, size * PORTS_PER_NODE);
    await this.befall({ event: 'every match and every trouble ends' });
    if (isUnsettled) await this.cloud.pass(CALM_MS);
    const hasBadPin = world.badImages.has(`${renewals.record?.images?.amd64}`);
    if (referee.limits && world.scaler.isDeployed && !hasBadPin && renewals.due.length > 0) {
      const checkReady = this.watchReady();
      await waitFor('the scaler to renew', { clock, everyMs: 5 * SECOND, withinMs: RENEWED_WITHIN_MS }, () => {
        this.checkReferee();
        const [due] = renewals.due;
        return due ? notYet(`${due.id} is due`) : done(undefined);
      });
      checkReady();
      observer.count('the scaler finishes a renewal alone');
    }
    // The first may still meet the bad image of an unfinished one.
    await this.befall({ event: 'Debian publishes an image' });
    let [outcome] = await this.step({ commands: [replace] });
    if (!outcome!.report) [outcome] = await this.step({ commands: [replace] });
    assert.ok(outcome!.report, `the last replace failed: ${messageOf(outcome!.error)}`);
    const outdated = renewals.outdated.map(({ id }) => id);
    assert.ok(outdated.length === 0, `replace succeeded, and ${outdated.join(', ')} are outdated`);

    await this.rest();
    const { length } = world.machines;
    await this.step({ commands: [], lastsMs: 25 * SECOND });
    assert.ok(world.machines.length === length, 'minions were launched after the renewal had ended');
  }

  /** It is forced if it is refused, and must leave the account as it was. */
  async down() {
    const [down] = await this.step({ commands: [{ name: 'down' }] });
    if (!down?.report) await this.step({ commands: [{ name: 'down', force: true }] });
    assert.deepEqual(await this.inAccount(), this.emptyAccount, 'down left something');
  }

  private async inAccount() {
    return [...byId(await this.cloud.snapshot()).keys()];
  }

  private checkReferee() {
    assert.ok(this.referee.broken.size === 0, [...this.referee.broken].join('; '));
  }

  /** Gives a check that the fleet has kept its Ready servers since now, unless something else may have cost it one. */
  private watchReady() {
    const { world, observer } = this;
    const { renewals } = this.referee;
    const isWell = (minion: Machine) => !minion.wasTroubled && !world.nodeOf(minion)?.spec?.unschedulable;
    const isSettled = world.minions.every(isWell) && world.servers.filter(isIdle).length <= world.idleServers;
    const ready = renewals.watchReady();
    return () => {
      const { leastReady } = renewals;
      if (!isSettled || !this.isCalm() || leastReady === undefined || ready === 0) return;
      observer.count('a renewal is watched for its Ready servers');
      assert.ok(leastReady >= ready, `the fleet had ${ready} Ready servers, and then only ${leastReady}`);
    };
  }

  private async run({ nth, ...given }: Command) {
    const { minions } = this.world;
    const named = nth === undefined ? undefined : minions[nth % minions.length];
    const command = named ? { ...given, nodes: [named.id] } : given;
    this.trace(`${JSON.stringify(command)} starts`);
    const outcome = await this.operators.run(command);
    tell(outcome, { count: this.observer.count });
    this.trace(`${command.name} ${outcome.error === undefined ? 'succeeds' : `fails: ${messageOf(outcome.error)}`}`);
    this.checkReferee();
    return outcome;
  }

  private reach(action: string | undefined) {
    this.onDeed?.();
    const later = [];
    for (const ambush of this.ambushes) {
      if (ambush.at !== action) continue;
      this.ambushes.delete(ambush);
      if (ambush.skip) {
        later.push({ ...ambush, skip: ambush.skip - 1 });
        continue;
      }
      if (ambush.afterMs) this.cancels.push(this.clock.after(ambush.afterMs, () => void this.befall(ambush)));
      else void this.befall(ambush);
    }
    for (const ambush of later) this.ambushes.add(ambush);
  }

  async befall({ event, nth = 0 }: Happening) {
    const happening = EVENTS[event](this.world, nth, this.cloud);
    if (!happening) return;
    this.trace(event);
    this.observer.count(event);
    if (this.world.outage !== undefined) this.hadOutage = this.referee.mayStall = true;
    if (happening.minion && event in TROUBLES) {
      this.troubled.add(happening.minion);
      happening.minion.wasTroubled = true;
    }
    this.world.rules.apply();
    // EC2 refuses to stop an instance that a command has just terminated.
    await Promise.allSettled([happening.done]);
  }

  private isCalm() {
    for (const machine of this.world.machines) {
      const { spotNoticeFor = Infinity } = machine;
      if (spotNoticeFor >= this.startedAt && spotNoticeFor <= this.clock.now()) this.troubled.add(machine);
    }
    return this.troubled.size === 0 && !this.hadOutage;
  }

  /** Kubernetes tells of a trouble, or of its end, a while after it. */
  private noteNews({ before, after }: Change<Node>) {
    const machine = this.world.machine(after?.metadata.name);
    if (!before?.status?.conditions || !after || machine?.power !== 'running' || !machine.hasReported) return;
    const news = (node: Node) =>
      [conditionOf(node, 'Ready')?.status, node.metadata.annotations?.[AGENT_ANNOTATIONS.spotInterruption]].join();
    if (news(before) !== news(after)) this.troubled.add(machine);
  }

  private trace(line: string) {
    this.observer.trace?.(`${new Date(this.clock.now()).toISOString().slice(11, 21)} ${line}`);
  }
}
