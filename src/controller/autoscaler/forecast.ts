import { keyOf } from '../../kube/index.js';
import type { FleetAutoscaler, GameServerSet } from '../../resources/index.js';
import { oldestFirst } from '../age.js';
import { ownerKey } from '../census.js';
import type { ControllerContext } from '../context.js';
import { decide } from './decide.js';
import { fleetFacts } from './fleet-facts.js';

export const fleetKeyOf = ({ metadata, spec }: FleetAutoscaler): string => keyOf({ ...metadata, name: spec.fleetName });

/**
 * Returns a way to tell how many of a set's replicas an autoscaler is about to take away. When a match ends, the set
 * hears of it two writes before it hears of its smaller size, and would start a server only to lose one again.
 */
export function shrinkForecast(context: ControllerContext): (set: GameServerSet) => number {
  const byFleet = context.autoscalers.index(fleetKeyOf);
  return (set) => {
    const fleet = context.fleets.get(ownerKey(set, 'Fleet') ?? '');
    if (!fleet) return 0;
    for (const { spec } of byFleet.get(keyOf(fleet.metadata)).sort(oldestFirst)) {
      // What a webhook will say cannot be foreseen.
      const decision = decide(spec.policy, { ...fleetFacts(context, fleet), answerOf: () => undefined });
      if (decision.kind === 'waiting') break;
      if (decision.kind === 'applied') return Math.max(0, set.spec.replicas - (decision.size?.replicas ?? Infinity));
    }
    return 0;
  };
}
