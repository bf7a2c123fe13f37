import { entryOf } from '../../base/collections.js';
import { matchesSelector } from '../../resources/core/index.js';
import type { GameServer, ServerSelector } from '../../resources/index.js';

const within = (value: number, min: number, max: number): boolean => value >= min && (max === 0 || value <= max);

export function matchesServer(selector: ServerSelector, { metadata, status }: GameServer): boolean {
  if (status.state !== selector.gameServerState || !matchesSelector(selector, metadata.labels)) return false;
  // As in Agones, a server that tracks no players passes this filter.
  if (selector.players && status.players) {
    const { minAvailable, maxAvailable } = selector.players;
    if (!within(status.players.capacity - status.players.count, minAvailable, maxAvailable)) return false;
  }
  for (const [key, wanted] of Object.entries(selector.counters ?? {})) {
    const counter = entryOf(status.counters, key);
    if (!counter || !within(counter.count, wanted.minCount, wanted.maxCount)) return false;
    if (!within(counter.capacity - counter.count, wanted.minAvailable, wanted.maxAvailable)) return false;
  }
  for (const [key, wanted] of Object.entries(selector.lists ?? {})) {
    const list = entryOf(status.lists, key);
    if (!list || !within(list.capacity - list.values.length, wanted.minAvailable, wanted.maxAvailable)) return false;
    if (wanted.containsValue && !list.values.includes(wanted.containsValue)) return false;
  }
  return true;
}
