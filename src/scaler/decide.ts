// The scaler's one decision: which minions to launch, take back, drain and end. Nothing here does I/O.
import type { Instance } from '../aws/index.js';
import { groupBy, sum } from '../base/collections.js';
import { allowanceOf, durationOf, isScaled, type ScaledGroup } from '../config/index.js';
import {
  type Choices,
  type DrainReason,
  fencedOf,
  hasStrandedMinions,
  type Seen,
  silentZones,
  tallyOf,
} from '../machines/index.js';
import { amountsOf } from '../resources/amounts.js';
import { NO_AGENT_TAINT } from '../resources/agent.js';
import { isNodeReady, type Node } from '../resources/core/index.js';
import { isCordoned } from '../resources/index.js';
import { Bin } from './bin.js';
import { type Demand, emptyLoad, type Load } from './demand.js';
import type { Cause, Renewals } from './due.js';
import { isReplaced, isStaying, type Minion } from './minions.js';
import { newBin, type Outlook } from './new-nodes.js';
import { renew, type Renewing } from './renew.js';
import { brakeFor, repairOf, suspectZones } from './repair.js';
import { cheapestFirst, type Host, unneededAmong } from './scale-in.js';
import { type GroupStart, type Growth, scaleOut } from './scale-out.js';
import type { Workload } from './workloads.js';

// cluster-autoscaler's name, which tools already set.
const KEEP_NODE = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const UNSCHEDULABLE_TAINT = 'node.kubernetes.io/unschedulable';

export interface Situation extends Outlook {
  readonly now: number;
  /** When the scaler began to watch, or its brake last held. */
  readonly doubtedAt: number;
  readonly seen: Seen;
  /** A minion that was launched before this dials only the first master. */
  readonly addressesSince?: number;
  readonly minions: readonly Minion[];
  readonly demand: Demand;
  /** The nodes that have lacked an agent for too long to count on. */
  readonly agentless: ReadonlySet<string>;
  readonly limitsOf: (group: ScaledGroup) => Pick<GroupStart, 'avoids' | 'bootsAllowed'>;
  readonly percents: Renewals['percents'];
  readonly isOutdated: (minion: Instance) => boolean;
  /** For how many old minions a group may have stand-ins on their way. */
  readonly triesAllowedIn: (group: ScaledGroup) => number;
  /** By group: since when it could have done without one minion, without two, and so on. */
  readonly surplusSince: ReadonlyMap<string, readonly number[]>;
}

export interface GroupDecision {
  readonly group: ScaledGroup;
  readonly growth: Growth;
  readonly renewing: Renewing;
  /** How many minions its servers, its pods and its spare room would fill. */
  readonly needed: number;
  readonly surplusSince: readonly number[];
}

export interface Decision {
  readonly choices: Choices;
  /** By minion: why it drains or ends. */
  readonly reasons: ReadonlyMap<string, string>;
  /** By minion: why it is to be renewed. */
  readonly causes: ReadonlyMap<string, Cause>;
  readonly groups: readonly GroupDecision[];
  readonly unplaceable: readonly Workload[];
  /** Why nothing may be terminated. */
  readonly brake: string | undefined;
}

/** The node without the taints that are about to come off it. */
function opened({ metadata, spec, status }: Node, ...lifted: string[]): Node {
  const taints = spec?.taints?.filter(({ key }) => !lifted.includes(key));
  return {
    metadata,
    status,
    spec: { taints, unschedulable: spec?.unschedulable && !lifted.includes(UNSCHEDULABLE_TAINT) },
  };
}

const loadOn = ({ demand }: Situation, { metadata }: Node): Load => demand.loads.get(metadata.name) ?? emptyLoad();

const binOn = ({ ports }: Situation, node: Node, group: string | undefined, used: Load['used']): Bin =>
  new Bin(node, group, new Map([...amountsOf(node.status?.allocatable), ...ports]), used);

/** Every node that serves and stays, also those of other groups, the master and any that joined by hand. */
function hostsOf(situation: Situation): Host[] {
  const { seen, minions, agentless } = situation;
  const minionNamed = new Map(minions.map((minion) => [minion.instance.id, minion]));
  const fenced = new Set(fencedOf(seen).map(({ id }) => id));
  return [...(seen.cluster?.nodes ?? [])].flatMap(([name, node]) => {
    if (fenced.has(name)) return [];
    const minion = minionNamed.get(name);
    if (minion ? minion.standing !== 'serving' : !isNodeReady(node) || seen.staleNodes.includes(name)) return [];
    const load = loadOn(situation, node);
    // A person's cordon may be there so that they can look at the machine.
    const isPinned = load.isPinned || isCordoned(node) || node.metadata.annotations?.[KEEP_NODE] === 'true';
    const bin = binOn(situation, agentless.has(name) ? node : opened(node, NO_AGENT_TAINT), minion?.group, load.used);
    const instance = minion?.instance;
    return [{ bin, load: { ...load, isPinned }, instance, isOutdated: instance && situation.isOutdated(instance) }];
  });
}

function bootingBins(situation: Situation): Bin[] {
  return situation.minions.flatMap(({ standing, instance, zone, group: name }) => {
    const group = standing === 'booting' && situation.settings.groups.find((one) => one.name === name);
    return (group && newBin(situation, group, { type: instance.type, zone }, instance.id)) || [];
  });
}

function startOf(situation: Situation, group: ScaledGroup, hosts: readonly Host[]): GroupStart {
  const members = situation.minions.filter((minion) => minion.group === group.name);
  const idle = members.flatMap(({ standing, node, instance }): Host[] => {
    if (standing !== 'idle' || !node || !isNodeReady(node)) return [];
    const load = loadOn(situation, node);
    const open = opened(node, NO_AGENT_TAINT, UNSCHEDULABLE_TAINT);
    return [
      {
        bin: binOn(situation, open, group.name, load.overhead),
        load,
        instance,
        isOutdated: situation.isOutdated(instance),
      },
    ];
  });
  return {
    group,
    count: {
      alive: members.length,
      staying: members.filter(isStaying).length,
      replaced: members.filter(isReplaced).length,
    },
    loads: hosts.filter(({ bin }) => bin.group === group.name).map(({ load }) => load),
    tally: tallyOf(
      members.filter(isStaying).map(({ instance }) => instance),
      situation.settings,
    ),
    suspect: suspectZones(situation.minions, situation.now),
    idle: cheapestFirst(idle)
      .reverse()
      .map(({ bin }) => bin),
    ...situation.limitsOf(group),
  };
}

/** How many of each workload need room on a node that stays, and how many there would not be started again. */
function balanceOf({ workloads }: Demand, hosts: readonly Host[]): Record<'missing' | 'excess', Map<Workload, number>> {
  const placed = new Map<Workload, number>();
  for (const [one, count] of hosts.flatMap(({ load }) => [...load.counts]))
    placed.set(one, (placed.get(one) ?? 0) + count);
  const beyond = (one: Workload): number => (placed.get(one) ?? 0) + one.waiting - one.replicas;
  return {
    missing: new Map(workloads.map((one) => [one, one.waiting + Math.max(0, -beyond(one))])),
    excess: new Map(workloads.map((one) => [one, Math.max(0, beyond(one))])),
  };
}

export function decide(situation: Situation): Decision {
  const { now, doubtedAt, seen, minions, settings, demand, percents } = situation;
  const hosts = cheapestFirst(hostsOf(situation));
  const { missing, excess } = balanceOf(demand, hosts);
  const starts = settings.groups.filter(isScaled).map((group) => startOf(situation, group, hosts));
  const booting = bootingBins(situation);
  const bins = [...hosts.map(({ bin }) => bin).reverse(), ...booting];
  const { growths, unplaceable } = scaleOut(bins, missing, starts, situation);
  const scaled = starts.map(({ group }) => group.name);
  const brake = hasStrandedMinions(seen, situation.addressesSince)
    ? 'The first master is away, and some minions know no other'
    : brakeFor(minions, silentZones(seen, settings));
  // Renewal comes after growth, which is more urgent, and before scale-in, to which a stand-in would look unneeded.
  const serving = new Set(bins.slice(0, hosts.length));
  const room = { serving, coming: new Set(bins.slice(hosts.length)), excess };
  const renewed = growths.map((growth) => {
    const { group } = growth.start;
    const members = minions.filter((minion) => minion.group === group.name);
    const limits = { percents, triesAllowed: situation.triesAllowedIn(group), isHeld: brake !== undefined };
    return { growth, members, renewing: renew({ growth, members, hosts, loads: demand.loads, ...limits }, room) };
  });
  const staying = hosts.filter(({ bin }) => serving.has(bin));
  const unneeded = groupBy(unneededAmong(staying, excess, scaled), ({ bin }) => bin.group);

  const [drains, ending, reasons] = [new Map<string, DrainReason>(), new Set<string>(), new Map<string, string>()];
  const choose = (id: string, how: DrainReason | 'end', why: string): void => {
    if (how === 'end') ending.add(id);
    else drains.set(id, how);
    reasons.set(id, why);
  };
  const groups = renewed.map(({ growth, members, renewing }): GroupDecision => {
    const { group } = growth.start;
    for (const { id, cause } of renewing.draining) {
      const why = cause === 'max-age' ? `it is older than ${group.maxAge}` : 'replace has asked for that';
      choose(id, 'outdated', `${why}, and others have taken its place`);
    }
    for (const id of renewing.stranded) choose(id, 'idle', `a max of ${group.max} leaves no room for its idle servers`);
    const leaving = renewing.draining.length + renewing.relieved.length;
    for (const minion of members) {
      const repair = repairOf(minion, group, now, brake ? now : doubtedAt);
      if (repair) choose(minion.instance.id, repair.how, repair.why);
    }

    const spare = (unneeded.get(group.name) ?? []).map(({ bin }) => bin.node.metadata.name);
    const surplus = spare.slice(0, Math.max(0, growth.start.loads.length - leaving - group.min));
    const surplusSince = surplus.map((_, n) => situation.surplusSince.get(group.name)?.[n] ?? now);
    const overdue = surplusSince.filter((since) => now - since >= durationOf(group, 'idleAfter')).length;
    const byCost = [
      ...members.filter(({ standing }) => standing === 'booting').map(({ instance }) => instance.id),
      ...surplus,
      ...hosts.filter(({ bin }) => bin.group === group.name).map(({ bin }) => bin.node.metadata.name),
    ];
    const standIns = Math.min(allowanceOf(group), renewing.waiting.length);
    const overMax = [...new Set(byCost)].slice(0, Math.max(0, growth.size - group.max - standIns));
    if (!brake) {
      const idle = overMax.length > 0 ? [] : surplus.slice(0, overdue);
      for (const id of idle) choose(id, 'idle', `it has not been needed for ${group.idleAfter}`);
      for (const id of overMax) choose(id, 'idle', `the group is over its max of ${group.max}`);
    }
    const unmet = Math.ceil(sum(growth.unmet.values(), (one) => one.minions));
    const unused = booting.filter((bin) => bin.group === group.name && bin.planned.size === 0).length;
    const needed = Math.max(0, growth.size + unmet - growth.padding - unused - spare.length - leaving);
    return { group, growth, renewing, surplusSince, needed };
  });

  const launches = growths.flatMap(({ start, launches: pools }) =>
    [...groupBy(pools, ({ type, zone }) => `${type} ${zone}`).values()].flatMap((same) =>
      same.slice(0, 1).map((pool) => ({ ...pool, group: start.group.name, count: same.length })),
    ),
  );
  const returning = new Set(growths.flatMap((growth) => growth.returning.map(({ node }) => node.metadata.name)));
  const causes = new Map(minions.flatMap(({ due, instance }) => (due ? [[instance.id, due]] : [])));
  return { choices: { launches, drains, returning, ending }, reasons, causes, groups, unplaceable, brake };
}
