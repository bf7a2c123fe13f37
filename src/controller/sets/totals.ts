import { sum } from '../../base/collections.js';
import { type GameServerSet, isMatch, isReady, type Sums, type Totals } from '../../resources/index.js';
import { type Census, idleIn, matchesIn, STAGES } from '../census.js';

const LIVE_STAGES = STAGES.filter((stage) => stage !== 'ending');

function addTo(all: Map<string, Sums>, key: string, count: number, capacity: number, isAllocated: boolean): void {
  const sums = all.get(key) ?? { count: 0, capacity: 0, allocatedCount: 0, allocatedCapacity: 0 };
  // Templates often give a counter a capacity that stands for "no limit".
  const plus = (a: number, b: number): number => Math.min(Number.MAX_SAFE_INTEGER, a + b);
  all.set(key, {
    count: plus(sums.count, count),
    capacity: plus(sums.capacity, capacity),
    allocatedCount: plus(sums.allocatedCount, isAllocated ? count : 0),
    allocatedCapacity: plus(sums.allocatedCapacity, isAllocated ? capacity : 0),
  });
}

/** What these sets hold together. Only sets with counters, lists or players have their servers visited. */
export function totalsOf(sets: readonly GameServerSet[], census: Census): Totals {
  const counts = sets.map((set) => census.count(set));
  const counters = new Map<string, Sums>();
  const lists = new Map<string, Sums>();
  const players = sets.some((set) => set.spec.template.spec.players) ? { count: 0, capacity: 0 } : undefined;
  for (const set of sets) {
    const { spec } = set.spec.template;
    if (!spec.counters && !spec.lists && !spec.players) continue;
    for (const key of Object.keys(spec.counters ?? {})) addTo(counters, key, 0, 0, false);
    for (const key of Object.keys(spec.lists ?? {})) addTo(lists, key, 0, 0, false);
    for (const server of census.serversOf(set, LIVE_STAGES)) {
      const { status } = server;
      const isAllocated = status.state === 'Allocated';
      for (const [key, { count, capacity }] of Object.entries(status.counters ?? {})) {
        addTo(counters, key, count, capacity, isAllocated);
      }
      for (const [key, { values, capacity }] of Object.entries(status.lists ?? {})) {
        addTo(lists, key, values.length, capacity, isAllocated);
      }
      if (players && status.players && (isReady(server) || isMatch(server))) {
        players.count += status.players.count;
        players.capacity += status.players.capacity;
      }
    }
  }
  return {
    replicas: sum(counts, (count) => idleIn(count) + matchesIn(count)),
    readyReplicas: sum(counts, (count) => count.ready),
    reservedReplicas: sum(counts, (count) => count.reserved),
    allocatedReplicas: sum(counts, (count) => count.allocated),
    ...(players && { players }),
    ...(counters.size > 0 && { counters: Object.fromEntries(counters) }),
    ...(lists.size > 0 && { lists: Object.fromEntries(lists) }),
  };
}
