import { sum } from '../../base/collections.js';
import type { GameServerSet, Sums, Totals } from '../../resources/index.js';
import { idleIn, MATCH_STAGES, matchesIn, STAGES } from '../census.js';
import type { ControllerContext } from '../context.js';

const LIVE_STAGES = STAGES.filter((stage) => stage !== 'ending');

/** What these sets hold together. */
export function totalsOf(
  sets: readonly GameServerSet[],
  { census, occupancy }: Pick<ControllerContext, 'census' | 'occupancy'>,
): Totals {
  const counts = sets.map((set) => census.count(set));
  const specs = sets.map((set) => set.spec.template.spec);

  function sumsOf(type: 'Counter' | 'List', field: 'counters' | 'lists'): Pick<Totals, typeof field> {
    const declared = specs.flatMap((spec) => Object.keys(spec[field] ?? {}));
    const keys = new Set([...declared, ...occupancy.keysIn(sets, LIVE_STAGES, type)]);
    const entries = Array.from(keys, (key): [string, Sums] => {
      const { count: allocatedCount, capacity: allocatedCapacity } = occupancy.sumOf(sets, ['allocated'], type, key);
      return [key, { ...occupancy.sumOf(sets, LIVE_STAGES, type, key), allocatedCount, allocatedCapacity }];
    });
    return keys.size > 0 ? { [field]: Object.fromEntries(entries) } : {};
  }

  return {
    replicas: sum(counts, (count) => idleIn(count) + matchesIn(count)),
    readyReplicas: sum(counts, (count) => count.ready),
    reservedReplicas: sum(counts, (count) => count.reserved),
    allocatedReplicas: sum(counts, (count) => count.allocated),
    ...(specs.some(({ players }) => players) && {
      players: occupancy.sumOf(sets, ['ready', ...MATCH_STAGES], 'Players'),
    }),
    ...sumsOf('Counter', 'counters'),
    ...sumsOf('List', 'lists'),
  };
}
