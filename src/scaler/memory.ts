// What one look cannot show. A scaler that starts again has forgotten it, which only makes it wait longer or try again.
import type { Instance } from '../aws/index.js';
import { MINUTE } from '../base/clock.js';
import { isScaled, type NodeGroup, type Settings } from '../config/index.js';
import {
  closedZones,
  comparingWith,
  FAILED_TRIAL,
  failureOfTrial,
  groupOf,
  JOIN_TOKEN_LIFETIME_MS,
  minionsOf,
  nodeOf,
  type Seen,
  zoneOf,
} from '../machines/index.js';
import { storedInputsOf } from '../records/launches.js';
import { amountsOf } from '../resources/amounts.js';
import { isNodeOpen, lacksAgent } from '../resources/index.js';
import { type BootFailure, Boots } from './boots.js';
import type { CloudView } from './cloud-watch.js';
import { decide, type Decision } from './decide.js';
import { type Demand, type Objects, readDemand } from './demand.js';
import { type Renewals, renewalsOf } from './due.js';
import { type Minion, readMinions } from './minions.js';
import { Needs } from './needs.js';
import { type Pool, poolsOf, type Room, roomKey } from './new-nodes.js';
import { StandIns } from './stand-ins.js';

const AVOID_MS = 3 * MINUTE;
const AGENT_PATIENCE_MS = 5 * MINUTE;

/** With no zone, the type in every zone. */
type Shortage = Pick<Pool, 'type'> & Partial<Pool>;

const shortageKey = (group: string, { type, zone = '' }: Shortage): string => `${group} ${type} ${zone}`;

export class Memory {
  readonly boots: Boots;
  readonly standIns = new StandIns();
  private readonly rooms = new Map<string, Room>();
  private readonly shortages = new Map<string, { until: number; message: string }>();
  private surplusSince = new Map<string, readonly number[]>();
  private pools: (group: NodeGroup) => Pool[] = () => [];
  private joined = new Set<string>();
  private nodelessSince = new Map<string, number>();
  private agentlessSince = new Map<string, number>();
  private current: { settings: Settings; needs: Needs } | undefined;
  private ordered: { key: string; differencesOf: ReturnType<typeof comparingWith> } | undefined;

  constructor(
    private doubtedAt: number,
    onBootFailure: (failure: BootFailure) => void,
  ) {
    this.boots = new Boots((failure) => {
      this.standIns.explain(failure);
      onBootFailure(failure);
    });
  }

  /** Takes in one look, and decides from that and all earlier ones. */
  decide(
    view: CloudView,
    seen: Seen,
    objects: Objects,
    now: number,
  ): Decision & { minions: Minion[]; renewals: Renewals } {
    const { settings, catalog, record } = view;
    const { boots, rooms, doubtedAt, surplusSince } = this;
    const needs = this.needsUnder(settings);
    const closed = closedZones(seen, settings);
    this.pools = (group) => poolsOf(group, catalog.offerings).filter(({ zone }) => !closed.has(zone));
    const demand = readDemand(objects, needs);
    const differencesOf = this.comparingUnder(view);
    const renewals = renewalsOf(minionsOf(seen), storedInputsOf(record, settings), differencesOf, record.renewal, now);
    this.failTrials(seen, demand, now);
    const history = { failedBoots: boots.failed, nodelessSince: this.nodelessAmong(seen, now) };
    const minions = readMinions(seen, settings, now, history, renewals);
    const isOurs = ({ group }: Minion): boolean => settings.groups.some((one) => one.name === group && isScaled(one));
    for (const { instance, message, isReclaimed } of boots.follow(minions.filter(isOurs), seen.instances, now)) {
      const group = settings.groups.find(({ name }) => name === groupOf(instance));
      const pool = { type: instance.type, zone: zoneOf(instance, settings) };
      if (!(isReclaimed && group && this.passOver(group, pool, message, now))) boots.fail({ instance, message }, now);
    }
    this.standIns.follow(minions, now);
    this.learnRooms(minions, demand);
    const decision = decide({
      ...{ now, doubtedAt, seen, minions, demand, settings, rooms, surplusSince, closed },
      addressesSince: view.record.layout?.addressesSince,
      offerings: catalog.offerings,
      sizes: catalog.sizes,
      ports: needs.ports,
      agentless: this.agentlessAmong(minions, now),
      percents: renewals.percents,
      isOutdated: (instance) => renewals.due.has(instance.id) || differencesOf(instance).length > 0,
      triesAllowedIn: ({ name }) => this.standIns.allowedIn(name, now),
      limitsOf: ({ name }) => ({
        avoids: (pool) => this.shortageOf(name, pool, now) !== undefined,
        bootsAllowed: boots.allowedIn(name, now),
      }),
    });
    this.surplusSince = new Map(decision.groups.map(({ group, surplusSince }) => [group.name, surplusSince]));
    if (decision.brake) this.doubtedAt = now;
    return { ...decision, minions, renewals };
  }

  /** The minion that began to drain was the one that the group had done without for longest. */
  noteIdleDrain(group: string): void {
    this.surplusSince.set(group, this.surplusSince.get(group)?.slice(1) ?? []);
  }

  noteShortage(group: string, shortage: Shortage, message: string, now: number): void {
    this.shortages.set(shortageKey(group, shortage), { until: now + AVOID_MS, message });
  }

  /** Avoids what may be at fault, but only if the group has another type or zone to try. Returns whether it has. */
  passOver(group: NodeGroup, shortage: Shortage, message: string, now: number): boolean {
    const isSpared = ({ type, zone }: Pool): boolean => type !== shortage.type || zone !== (shortage.zone ?? zone);
    const hasOther = this.pools(group).some((pool) => isSpared(pool) && !this.shortageOf(group.name, pool, now));
    if (hasOther) this.noteShortage(group.name, shortage, message, now);
    return hasOther;
  }

  /** What EC2 said, while the type is avoided in that zone. */
  shortageOf(group: string, pool: Pool, now: number): string | undefined {
    const noted = [pool, { type: pool.type }].map((one) => this.shortages.get(shortageKey(group, one)));
    return noted.find((one) => one && now < one.until)?.message;
  }

  private needsUnder(settings: Settings): Needs {
    if (this.current?.settings === settings) return this.current.needs;
    this.rooms.clear();
    return (this.current = { settings, needs: new Needs(settings) }).needs;
  }

  /** Whatever changes the next launch, or asks for it again, may have mended the cause of a failure. */
  private comparingUnder(view: CloudView): ReturnType<typeof comparingWith> {
    const inputs = storedInputsOf(view.record, view.settings);
    const key = JSON.stringify([inputs, view.record.renewal]);
    if (this.ordered?.key !== key) {
      this.boots.forgive();
      this.standIns.forgive();
      this.ordered = { key, differencesOf: comparingWith(inputs) };
    }
    return this.ordered.differencesOf;
  }

  private failTrials(seen: Seen, { trials }: Demand, now: number): void {
    for (const instance of minionsOf(seen)) {
      const { id } = instance;
      const game = trials.get(id);
      const cause = game && this.boots.awaits(id) && failureOfTrial([game]);
      if (cause) this.boots.fail({ instance, message: `${id} ${FAILED_TRIAL}: ${cause.replace(/\.$/, '')}.` }, now);
    }
  }

  /** The newest minion of each type is the most like the next. */
  private learnRooms(minions: readonly Minion[], { loads }: Demand): void {
    const open = minions.filter(({ standing, node }) => standing === 'serving' && node && isNodeOpen(node));
    open.sort((a, b) => a.instance.launchedAt - b.instance.launchedAt);
    for (const [key, { node, instance }] of new Map(open.map((one) => [roomKey(one.group, one.instance.type), one]))) {
      const overhead = loads.get(instance.id)?.overhead ?? new Map<string, number>();
      this.rooms.set(key, { allocatable: amountsOf(node?.status?.allocatable), overhead });
    }
  }

  /** Someone may have deleted the Node of a minion that is only cut off, and still plays. */
  private nodelessAmong(seen: Seen, now: number): Map<string, number> {
    const running = minionsOf(seen).filter(({ state }) => state === 'running');
    const mayHaveServed = (one: Instance): boolean =>
      this.joined.has(one.id) || (now - one.launchedAt > JOIN_TOKEN_LIFETIME_MS && !this.boots.knows(one.id));
    const nodeless = running.filter((one) => !nodeOf(seen, one) && mayHaveServed(one));
    this.joined = new Set(running.flatMap((one) => (nodeOf(seen, one) || nodeless.includes(one) ? one.id : [])));
    return (this.nodelessSince = new Map(nodeless.map(({ id }) => [id, this.nodelessSince.get(id) ?? now])));
  }

  private agentlessAmong(minions: readonly Minion[], now: number): Set<string> {
    const ids = minions.flatMap(({ standing, node, instance }) =>
      standing === 'serving' && node && lacksAgent(node) ? instance.id : [],
    );
    this.agentlessSince = new Map(ids.map((id) => [id, this.agentlessSince.get(id) ?? now]));
    return new Set(ids.filter((id) => now - (this.agentlessSince.get(id) ?? now) > AGENT_PATIENCE_MS));
  }
}
