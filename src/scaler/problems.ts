// What holds the scaler back, for `status` and events. Nothing here does I/O.
import { sum } from '../base/collections.js';
import { KubeUpError, messageOf } from '../base/errors.js';
import { counted, listed } from '../base/text.js';
import { timestampOf } from '../base/timestamp.js';
import { howToSet } from '../config/index.js';
import type { Problem } from '../reports/types.js';
import { SCALER_NAME } from '../resources/index.js';
import { canUse } from '../resources/placement.js';
import type { Decision, GroupDecision } from './decide.js';
import type { Memory } from './memory.js';
import type { Workload } from './workloads.js';

const UNPLACEABLE_SHOWN = 20;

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
  const pause = waiting.length > 0 && memory.standIns.pauseOf(group.name);
  if (pause) {
    const { retryAt, last } = pause;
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

function whyUnplaceable(workload: Workload, { groups }: Decision): string[] {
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
  const { groups, unplaceable, brake } = decision;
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
    ...unplaceable.slice(0, UNPLACEABLE_SHOWN).map((workload) => ({
      code: 'fits-no-group',
      subject: workload.name.slice(workload.name.lastIndexOf(' ') + 1),
      message: [`The scaler launches nothing for ${workload.name}.`, ...whyUnplaceable(workload, decision)].join(' '),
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
