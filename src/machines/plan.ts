// The one planner: from what is wanted and what was seen to each machine's next action. Nothing here does I/O.
import { type Instance, isAlive, type Route } from '../aws/index.js';
import { sum } from '../base/collections.js';
import { isScaled, type NodeGroup } from '../config/index.js';
import { isNodeReady, type Node, type Pod } from '../resources/core/index.js';
import { type DrainReason, drainReasonOf, isCordoned, isMasterNode, lacksAgent } from '../resources/index.js';
import { changesLabels, hasHadAgent, isAdmitted, isSetUp, type NodeSetUp, nodeSetUpOf } from './admit.js';
import { isForSize, planDrain } from './drain.js';
import { describeWord, fencedOf, staleEntries, whyFinished } from './fenced.js';
import { type Headcount, headcounts, nodeOf, reasonToGo } from './headcount.js';
import { planJoinTokens, type TokenAction } from './join.js';
import { isAnswered, type Launch, launchToRepeat, unlistedOf } from './launch.js';
import type { Batch } from './launch-minions.js';
import type { Seen, Wanted } from './plan-inputs.js';
import { hasHadTimeToHandOver, isOnTrial } from './renewal.js';
import { groupOf, isFenced, isMaster, isMinion } from './tags.js';
import { failureOfTrial, provesNode } from './trial.js';
import { deadRoutes, faultOfRoute, podRangeOf } from './wire-routes.js';
import { closedZones, tallyOf } from './zones.js';

/** How far a machine has got. It is read from its instance, its route and its Node, and is stored nowhere. */
export type Phase = 'launched' | 'wired' | 'admitted' | 'draining';

export const NO_AGENT = 'has no agent yet';
export const FAILED_TRIAL = 'could not host a game';

type Next =
  | { readonly do: 'start' | 'approve' }
  | { readonly do: 'take back' | 'start trial' | 'pass trial'; readonly node: Node }
  | { readonly do: 'wire'; readonly podCidr: string; readonly route: Route | undefined }
  | { readonly do: 'admit'; readonly node: Node; readonly setUp: NodeSetUp }
  | { readonly do: 'drain'; readonly reason: DrainReason }
  | { readonly do: 'remove' }
  /** `state` says what it lacks, or what keeps it. Meanwhile some pods may be asked to leave. */
  | { readonly do: 'wait'; readonly state: string; readonly evict?: readonly Pod[] };

export type MachineAction = Next & { readonly instance: Instance; readonly phase: Phase };

export type Action =
  | MachineAction
  | TokenAction
  | ({ readonly do: 'launch'; readonly group: NodeGroup; readonly repeat?: Launch } & Batch)
  | { readonly do: 'await listing'; readonly group: NodeGroup }
  | { readonly do: 'delete route'; readonly destination: string }
  | { readonly do: 'delete node'; readonly name: string; readonly wasMaster: boolean }
  /** From the list of fenced minions. */
  | { readonly do: 'drop entry'; readonly id: string };

export function planMachines(seen: Seen, wanted: Wanted): Action[] {
  const { takenBack, renewed, batches } = resizing(seen, wanted);
  const tended = seen.instances.filter((instance) => !wanted.choices || isInScaledGroup(wanted, instance));
  const routes = new Map(seen.routes.map((route) => [route.destination, route]));
  const machines = tended.filter((one) => isAlive(one) && (isMaster(one) || (isMinion(one) && !isFenced(one))));
  const nextFor = (instance: Instance): MachineAction[] => {
    const node = nodeOf(seen, instance);
    if (node && takenBack.has(instance.id)) return [{ do: 'take back', node, instance, phase: 'draining' }];
    const going = isMinion(instance) ? departure(seen, wanted, instance, renewed.has(instance.id)) : undefined;
    if (wanted.leaving || going?.do === 'remove') return going ? [going] : [];
    const coming = arrival(seen, wanted, instance, routes);
    // The matches on a draining minion still need its route and its addresses.
    const isUpkeep = coming?.do === 'wire' || coming?.do === 'admit';
    return [going, going && !isUpkeep ? undefined : coming].filter((action) => action !== undefined);
  };
  const tokens = seen.cluster ? planJoinTokens(tended, seen.cluster, seen.now) : [];
  return [
    ...leftovers(seen, wanted),
    ...(wanted.leaving ? [] : [...batches].flatMap(([group, own]) => launchFor(seen, wanted, group, own))),
    ...machines.flatMap(nextFor),
    ...fencedOf(seen).flatMap((minion) => behindFence(seen, wanted, minion) ?? []),
    ...tokens.filter((action) => !wanted.leaving || action.do === 'withdraw token'),
  ];
}

export const isInScaledGroup = ({ settings }: Wanted, instance: Instance): boolean =>
  settings.groups.some((group) => isScaled(group) && group.name === groupOf(instance));

interface Resizing {
  readonly takenBack: ReadonlySet<string>;
  readonly renewed: ReadonlySet<string>;
  readonly batches: Map<NodeGroup, Batch[]>;
}

function resizing(seen: Seen, wanted: Wanted): Resizing {
  const { choices, settings } = wanted;
  if (choices) {
    const batchesOf = ({ name }: NodeGroup): Batch[] => choices.launches.filter(({ group }) => group === name);
    const batches = new Map(settings.groups.filter(isScaled).map((group) => [group, batchesOf(group)]));
    return { takenBack: choices.returning, renewed: new Set(), batches };
  }
  const counts = headcounts(seen, wanted);
  const closed = closedZones(seen, settings);
  const batchesOf = ({ launch: count, staying, takeBack }: Headcount): Batch[] =>
    count > 0 ? [{ count, closed, tally: tallyOf([...staying, ...takeBack], settings) }] : [];
  return {
    takenBack: new Set(counts.flatMap(({ takeBack }) => takeBack.map(({ id }) => id))),
    renewed: new Set(counts.flatMap(({ renewed }) => renewed.map(({ id }) => id))),
    batches: new Map(counts.map((one) => [one.group, batchesOf(one)])),
  };
}

/** Whether the planner needs to know what this machine's Node holds. */
export function needsContents(seen: Seen, wanted: Wanted, instance: Instance): boolean {
  const node = nodeOf(seen, instance);
  if (!node || !isAlive(instance) || isFenced(instance)) return false;
  const isRelabelled = isAdmitted(node) && changesLabels(node, nodeSetUpOf(instance, wanted));
  const isTried = isOnTrial(seen, wanted.renewal, instance) && hasHadAgent(node);
  const reason = wanted.leaving?.has(instance.id) ? 'shrink' : drainReasonOf(node);
  return isRelabelled || isTried || (reason !== undefined && !whyLeftAlone(wanted, instance, node, reason));
}

/** Nothing, if it is for this caller to drain and remove the minion. The scaler finishes every drain. */
function whyLeftAlone(
  wanted: Wanted,
  minion: Instance,
  node: Node | undefined,
  reason: DrainReason,
): string | undefined {
  const { leaving, choices, renewal } = wanted;
  if (leaving) return leaving.has(minion.id) ? undefined : 'is draining';
  if (choices) return undefined;
  // What drains for its size is left to whoever asked for that, unless this command renews it.
  if (isForSize(reason) && !renewal?.due.has(minion.id)) return 'is draining';
  // A drain for silence is never undone, and only the scaler has the brake for when many fall silent together.
  const isSilent = reason === 'broken' && node && !drainReasonOf(node);
  return isSilent && isInScaledGroup(wanted, minion) ? 'is silent' : undefined;
}

/** What looks dead may belong to a new minion that EC2 does not list yet. */
function leftovers(seen: Seen, { settings }: Wanted): Action[] {
  const isInDoubt = unlistedOf(seen, isAnswered) > 0;
  const destinations = isInDoubt ? [] : deadRoutes(seen.routes, seen.instances, settings);
  const nodes = seen.staleNodes.map((name) => ({ do: 'delete node', name, wasMaster: wasMaster(seen, name) }) as const);
  return [
    ...destinations.map((destination) => ({ do: 'delete route', destination }) as const),
    ...nodes.filter((node) => node.wasMaster || !isInDoubt),
    ...(isInDoubt ? [] : staleEntries(seen)).map((id) => ({ do: 'drop entry', id }) as const),
  ];
}

/** A Node has the label once it is admitted, and EC2 listed its instance for that. */
function wasMaster({ cluster }: Seen, name: string): boolean {
  const node = cluster?.nodes.get(name);
  return node !== undefined && isMasterNode(node);
}

/** The Node of the master that had this one's address, unless this plan deletes it first. */
function predecessorOf(seen: Seen, { id }: Instance, podCidr: string): string | undefined {
  const names = [...(seen.cluster?.nodes ?? [])].flatMap(([name, { spec }]) => (spec?.podCIDR === podCidr ? name : []));
  return names.find((name) => name !== id && !(seen.staleNodes.includes(name) && wasMaster(seen, name)));
}

function launchFor(seen: Seen, { exhausted }: Wanted, group: NodeGroup, batches: readonly Batch[]): Action[] {
  if (exhausted?.has(group.name)) return [];
  const count = sum(batches, (batch) => batch.count);
  const repeat = launchToRepeat(seen, group.name, count);
  const inDoubt = unlistedOf(seen, (launch) => launch.group === group.name && launch !== repeat);
  if (inDoubt > 0) return [{ do: 'await listing', group }];
  return repeat
    ? [{ do: 'launch', group, count, repeat }]
    : batches.map((batch) => ({ ...batch, do: 'launch', group }));
}

/** The next action from launched to ready. Nothing, once it is ready. */
function arrival(
  seen: Seen,
  wanted: Wanted,
  instance: Instance,
  routes: ReadonlyMap<string | undefined, Route>,
): MachineAction | undefined {
  const at = (phase: Phase, next: Next): MachineAction => ({ ...next, instance, phase });
  const { id, state } = instance;
  const podCidr = podRangeOf(instance, wanted.settings);
  const route = routes.get(podCidr);
  if (state === 'stopped') return at('launched', { do: 'start' });
  if (state !== 'running' || !podCidr) return at('launched', { do: 'wait', state: `is ${state}` });
  if (instance.checksSourceDest || faultOfRoute(route, instance)) {
    if (wanted.givenUp?.has(id)) return at('launched', { do: 'wait', state: 'has no route' });
    return at('launched', { do: 'wire', podCidr, route });
  }
  if (!seen.boots) return undefined;
  if (!seen.cluster) return at('wired', { do: 'wait', state: 'cannot be seen while Kubernetes does not answer' });

  const node = seen.cluster.nodes.get(id);
  if (!node) return at('wired', { do: 'approve' });
  const predecessor = isMaster(instance) && !isAdmitted(node) && predecessorOf(seen, instance, podCidr);
  if (predecessor) return at('wired', { do: 'wait', state: `shares its pod range with the Node ${predecessor}` });
  const setUp = { ...nodeSetUpOf(instance, wanted), servers: seen.cluster.contents.get(id)?.servers };
  if (!isSetUp(node, setUp)) return at('wired', { do: 'admit', node, setUp });
  if (!isNodeReady(node)) return at('admitted', { do: 'wait', state: 'is not Ready' });
  // A cordoned node takes no games, so it may have no agent.
  if (isMaster(instance) || isCordoned(node)) return undefined;
  const hasAgent = seen.cluster.agents.has(id) && hasHadAgent(node) && !lacksAgent(node);
  if (!hasAgent) return at('admitted', { do: 'wait', state: NO_AGENT });
  if (!isOnTrial(seen, wanted.renewal, instance)) return undefined;
  const servers = seen.cluster.contents.get(id)?.servers ?? [];
  if (servers.some(provesNode)) return at('admitted', { do: 'pass trial', node });
  const failure = failureOfTrial(servers);
  return at('admitted', failure ? { do: 'wait', state: `${FAILED_TRIAL}: ${failure}` } : { do: 'start trial', node });
}

/** All that is ever done to a fenced minion. Only a `shrink` that names it waits for it, or can force it. */
function behindFence(seen: Seen, { leaving, force }: Wanted, instance: Instance): MachineAction | undefined {
  if (leaving && !leaving.has(instance.id)) return undefined;
  const at = (next: Next): MachineAction => ({ ...next, instance, phase: 'draining' });
  if (whyFinished(seen.cluster, instance) || (leaving && (force || !seen.boots))) return at({ do: 'remove' });
  return (
    leaving &&
    at({ do: 'wait', state: `its agent's word, as it is fenced and ${describeWord(seen.cluster, instance)}` })
  );
}

/** The next action from draining to gone. A minion is removed only by force, or if it is seen to hold no game. */
function departure(seen: Seen, wanted: Wanted, instance: Instance, isRenewed: boolean): MachineAction | undefined {
  const at = (next: Next): MachineAction => ({ ...next, instance, phase: 'draining' });
  const node = nodeOf(seen, instance);
  const neverServed = seen.cluster ? !node || !isAdmitted(node) : !seen.boots;
  const isLost = (neverServed && wanted.givenUp?.has(instance.id)) || wanted.choices?.ending.has(instance.id);
  if (isLost) return at({ do: 'remove' });
  const reason = reasonToGo(seen, wanted, instance) ?? (isRenewed ? 'outdated' : undefined);
  if (!reason) return undefined;
  if (wanted.renewal?.forced?.has(instance.id) && hasHadTimeToHandOver(seen, instance)) return at({ do: 'remove' });
  const state = whyLeftAlone(wanted, instance, node, reason);
  if (state) return at({ do: 'wait', state });
  if (wanted.force || (neverServed && !node)) return at({ do: 'remove' });
  if (node && drainReasonOf(node) !== reason) return at({ do: 'drain', reason });

  const contents = seen.cluster?.contents.get(instance.id);
  if (!node || !contents) return at({ do: 'wait', state: 'an answer from Kubernetes' });
  const isRunning = instance.state === 'running';
  const { waitingFor, evict } = planDrain({ ...contents, isReady: isNodeReady(node), isRunning });
  return at(waitingFor.length === 0 ? { do: 'remove' } : { do: 'wait', state: waitingFor.join('; '), evict });
}
