import { type Fleet, type GameServerSet, isSameTemplate } from '../../resources/index.js';
import { oldestFirst } from '../age.js';
import type { ControllerContext } from '../context.js';
import type { Cause } from '../servers/pod-state.js';

export interface OwnedSets {
  /** The set that has the fleet's template. */
  readonly current: GameServerSet | undefined;
  /** Oldest first. */
  readonly old: readonly GameServerSet[];
}

export function ownedSetsOf({ census }: ControllerContext, fleet: Fleet): OwnedSets {
  const sets = census
    .setsOf(fleet)
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .sort(oldestFirst);
  const current = sets.find((set) => isSameTemplate(set.spec.template, fleet.spec.template));
  return { current, old: sets.filter((set) => set !== current) };
}

/** Why the set's servers do not come up, if something is known to be wrong. */
export function troubleOf({ census, startFailures }: ControllerContext, set: GameServerSet): Cause | undefined {
  const { reason, message } = census.serversOf(set, ['blocked', 'refused', 'cramped']).next().value?.status ?? {};
  return reason && message ? { reason, message } : startFailures.causeFor(set);
}
