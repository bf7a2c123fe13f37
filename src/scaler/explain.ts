// A decision in words, for `status`, events and metrics. Nothing here does I/O.
import { sum } from '../base/collections.js';
import { KubeUpError, messageOf } from '../base/errors.js';
import { counted, listed } from '../base/text.js';
import { timestampOf } from '../base/timestamp.js';
import { howToSet } from '../config/index.js';
import {
  type Action,
  type DrainReason,
  drainReasonOf,
  groupOf,
  hasHadAgent,
  isFenced,
  nodeOf,
  type Outcome,
  type Seen,
  whyFinished,
} from '../machines/index.js';
import type { Problem, ScalerDecision } from '../reports/types.js';
import { SCALER_NAME } from '../resources/index.js';
import { canUse } from '../resources/placement.js';
import type { Decision, GroupDecision } from './decide.js';
import type { Memory } from './memory.js';
import type { Workload } from './workloads.js';

const HOMELESS_SHOWN = 20;

/** Why the group has the size that it has, or is changing. */
export function reasonOf({ group, growth, renewing, surplusSince }: GroupDecision, { brake }: Decision): string {
  if (growth.obstacle === 'limit') return 'it is at its limit';
  if (growth.obstacle) return growth.obstacle === 'boots' ? 'its boots keep failing' : 'AWS has no capacity';
  if (growth.reasons.size > 0) return `it is growing for ${listed(growth.reasons)}`;
  if (renewing.waiting.length > 0) {
    const [{ cause } = {}] = renewing.waiting;
    const which = cause === 'max-age' ? `older than ${group.maxAge}` : 'for replace';
    return `it has yet to renew ${counted(renewing.waiting.length, 'minion')} ${which}${brake ? ', but others are silent' : ''}`;
  }
  if (surplusSince.length === 0) return growth.size <= group.min ? 'it is at its min' : 'every minion is needed';
  const unneeded = `${counted(surplusSince.length, 'minion is', 'minions are')} not needed`;
  return brake ? `${unneeded}, but others are silent` : `${unneeded}, and will drain after ${group.idleAfter} of that`;
}

function* problemsOfGroup({ group, growth, needed }: GroupDecision, memory: Memory, now: number): Generator<Problem> {
  const { name: subject, max } = group;
  const waiting = [...growth.unmet].filter(([workload]) => workload.group === undefined);
  const trouble = memory.boots.troubleOf(subject);
  if (trouble && (growth.obstacle || growth.launches.length > 0 || memory.boots.allowedIn(subject, Infinity) === 0)) {
    const { message, output } = trouble.last;
    yield {
      code: 'boots-failing',
      subject,
      message: `The boots of the group ${subject} keep failing, so it tries one minion at a time, from ${timestampOf(trouble.retryAt)}. ${message}`,
      remedy: 'Mend the cause. Any change of settings by `kube-up up` makes the scaler try again at once.',
      ...(output && { output }),
    };
  }
  if (growth.obstacle === 'limit' && waiting.length > 0) {
    const lacking = `${sum(waiting, ([, { count }]) => count)} of ${listed(waiting.map(([{ name }]) => name))}`;
    yield {
      code: 'group-at-limit',
      subject,
      message: `The group ${subject} is at its limit of ${counted(max, 'minion')}, and has no room for ${lacking}.`,
      remedy:
        needed > max
          ? `To make room, ${howToSet(group, 'max', needed)}.`
          : `Minions that are draining or silent count until they have gone. Wait for that, or ${howToSet(group, 'max', 'N')}.`,
    };
  } else if (growth.obstacle === 'capacity') {
    const said = growth
      .offers()
      .map(({ pool }) => memory.shortageOf(subject, pool, now))
      .findLast(Boolean);
    const message = `The group ${subject} cannot grow, and tries each type again every 3 minutes. ${said}`;
    yield {
      code: 'no-capacity',
      subject,
      message,
      remedy: 'Give the group more instance types, or raise the quota if one is named.',
    };
  }
}

/** Nothing, while the renewal goes on by itself. */
function stallOf({ group, growth, renewing }: GroupDecision, memory: Memory, now: number): Problem | undefined {
  const { waiting, draining, relieved, stall } = renewing;
  const problem = (why: string, remedy: string, output?: string): Problem => ({
    code: 'renewal-stalled',
    subject: group.name,
    message: `The group ${group.name} keeps ${counted(waiting.length, 'old minion')} for now. ${why}`,
    remedy,
    ...(output && { output }),
  });
  const setback = waiting.length > 0 && memory.setbacks.of(group.name);
  if (setback) {
    const { retryAt, last } = setback;
    return problem(
      `A new one has failed, and the scaler tries one more from ${timestampOf(retryAt)}. ${last.message}`,
      'Mend the cause. Any change of settings or image makes the scaler try again at once.',
      last.output,
    );
  }
  const { loads, count } = growth.start;
  if (!stall || draining.length + relieved.length > 0 || count.staying > loads.length) return undefined;
  const { old, obstacle, misfit } = stall;
  if (obstacle === 'fit') {
    return problem(
      `No new minion could take ${misfit?.name ?? 'the place'} from ${old.id}.`,
      'Change what it asks for, or give the group the type, labels or ports that it needs.',
    );
  }
  if (obstacle === 'capacity') {
    const said = growth.offers().map(({ pool }) => memory.shortageOf(group.name, pool, now));
    return problem(
      `The scaler tries each type again every 3 minutes. ${said.findLast(Boolean)}`,
      'Give the group more instance types, or raise the quota if one is named.',
    );
  }
  const going = count.alive - count.staying;
  const others = going > 0 ? `, while ${counted(going, 'other is', 'others are')} draining or silent` : '';
  return problem(
    `Its max of ${group.max} leaves no room for what would take the place of ${old.id}${others}.`,
    `${going > 0 ? 'It goes on once those have gone. To go on now' : 'To make room'}, ${howToSet(group, 'max', 'N')}.`,
  );
}

function whyHomeless(workload: Workload, { groups }: Decision): string[] {
  return groups.map(({ group, growth }) => {
    const offers = growth.offers(new Set());
    if (offers.length === 0) return `No zone of the cluster sells a type of the group ${group.name}.`;
    const silent = offers.flatMap(({ pool, bin }) => (bin.roomFor(workload) > 0 ? pool.zone : []));
    if (silent.length > 0)
      return `The group ${group.name} could take it only in ${listed(silent)}, where every node is silent.`;
    const allowed = offers.find(({ bin }) => canUse(workload.placement, bin.node))?.bin;
    if (!allowed) return `Its node selector, affinity or tolerations rule out the group ${group.name}.`;
    return `An empty minion of the group ${group.name} has too little of this: ${listed(allowed.lacks(workload))}.`;
  });
}

export function problemsOf(decision: Decision, memory: Memory, now: number): Problem[] {
  const { groups, homeless, brake } = decision;
  const silence = {
    code: 'nodes-silent',
    subject: SCALER_NAME,
    message: `${brake}, so the scaler terminates nothing. They may only be cut off.`,
    remedy:
      'Run `kube-up up`, which mends the network. Remove a minion that is really dead with `kube-up shrink --node ID --force --deadline 0s`.',
  };
  return [
    ...(brake ? [silence] : []),
    ...groups.flatMap((group) => [...problemsOfGroup(group, memory, now)]),
    ...groups.flatMap((group) => stallOf(group, memory, now) ?? []),
    ...homeless.slice(0, HOMELESS_SHOWN).map((workload) => ({
      code: 'fits-no-group',
      subject: workload.name.slice(workload.name.lastIndexOf(' ') + 1),
      message: [`The scaler launches nothing for ${workload.name}.`, ...whyHomeless(workload, decision)].join(' '),
      remedy: 'Change what it asks for, or give a group that scales itself the type, labels or ports that it needs.',
    })),
  ];
}

export const failureProblem = ({ task, error }: { task: string; error: unknown }): Problem => ({
  code: 'scaler-failing',
  subject: task,
  message: `The scaler cannot ${task}, and keeps trying. ${messageOf(error)}`,
  remedy: (error instanceof KubeUpError && error.remedy) || 'Read `kube-up logs scaler`.',
});

export type Deed = Omit<ScalerDecision, 'at'>;

const DRAINED_FOR = {
  idle: 'it was not needed',
  shrink: 'shrink chose it',
  spot: 'AWS was taking it back',
  outdated: 'others have taken its place',
  broken: 'it was broken',
};

/** What an action that was carried out did, and why. Nothing, for the routine steps of a boot. */
export function deedOf(action: Action, outcome: Outcome, decision: Decision, seen: Seen): Deed | undefined {
  const group =
    ('instance' in action ? groupOf(action.instance) : 'group' in action ? action.group.name : null) ?? null;
  const deed = (name: string, reason: string, message: string): Deed => ({ group, action: name, reason, message });
  const { growth, renewing } = decision.groups.find((one) => one.group.name === group) ?? {};
  const { reasons: growsFor = new Set<string>(), start } = growth ?? {};
  if (action.do === 'delete node')
    return deed('mend', 'gone', `Removed the Node ${action.name}: its instance is gone.`);
  if (action.do === 'delete route')
    return deed('mend', 'gone', `Removed the route ${action.destination}: its instance is gone.`);
  if (action.do === 'launch' && outcome.launched.length > 0) {
    const what = `${counted(outcome.launched.length, 'minion')} (${outcome.launched[0]?.type})`;
    const isReplacement = Boolean(start?.count.replaced);
    const where =
      action.zone && seen.instances.some(({ zone = action.zone }) => zone !== action.zone) ? ` in ${action.zone}` : '';
    if (renewing?.launchesFor && growsFor.size === 0) {
      const old = listed(renewing.relieved.map(({ id }) => id));
      return deed('launch', renewing.launchesFor, `Launched ${what}${where} to take the place of ${old}.`);
    }
    const message = `Launched ${what}${where} for ${listed(growsFor)}${isReplacement ? ', as others are broken or going' : ''}.`;
    return deed('launch', isReplacement ? 'replacement' : 'demand', message);
  }
  if (!('instance' in action)) return undefined;
  const { id } = action.instance;
  const node = nodeOf(seen, action.instance);
  // A Node says `outdated` for either cause.
  const wordFor = (reason: DrainReason): string => (reason === 'outdated' && decision.causes.get(id)) || reason;
  switch (action.do) {
    case 'take back':
      return deed('take-back', 'demand', `Took back ${id} for ${listed(growsFor)}.`);
    case 'drain':
      return deed('drain', wordFor(action.reason), `Draining ${id}: ${decision.reasons.get(id)}.`);
    case 'remove': {
      if (isFenced(action.instance)) {
        return deed(
          'terminate',
          'fenced',
          `Terminated ${id}: it was fenced, and ${whyFinished(seen.cluster, action.instance)}.`,
        );
      }
      const drained = node && drainReasonOf(node);
      const isEnded = decision.choices.ending.has(id) || !drained;
      const why = isEnded ? decision.reasons.get(id) : `${DRAINED_FOR[drained]}, and it holds no game`;
      return deed(
        'terminate',
        isEnded ? (decision.choices.drains.get(id) ?? 'broken') : wordFor(drained),
        `Terminated ${id}: ${why}.`,
      );
    }
    case 'wire':
      return node && hasHadAgent(node)
        ? deed('mend', 'unwired', `Mended the route or the source/dest check of ${id}.`)
        : undefined;
    default:
      return undefined;
  }
}
