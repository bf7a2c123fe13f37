// A decision in words, for `status`, events and metrics. Nothing here does I/O.
import { counted, listed } from '../base/text.js';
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
import type { ScalerDecision } from '../reports/types.js';
import type { Decision, GroupDecision } from './decide.js';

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
