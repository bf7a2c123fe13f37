import * as z from 'zod';
import { entryOf } from '../base/collections.js';
import { choice } from './choice.js';
import type { GameServer } from './game-server.js';

export const priority = z.strictObject({
  type: z.enum(['Counter', 'List']),
  key: z.string().min(1),
  order: choice('Ascending', 'Descending'),
});
export type Priority = z.output<typeof priority>;

/** Nothing, if the server lacks the key. */
function freeCapacity({ status }: GameServer, { type, key }: Pick<Priority, 'type' | 'key'>): number | undefined {
  const entry = type === 'Counter' ? entryOf(status.counters, key) : entryOf(status.lists, key);
  return entry && entry.capacity - ('count' in entry ? entry.count : entry.values.length);
}

/** Ascending puts the fullest first. Servers that lack a key come last in either order. */
export function compareByPriorities(priorities: readonly Priority[], a: GameServer, b: GameServer): number {
  for (const rule of priorities) {
    const [freeA, freeB] = [freeCapacity(a, rule), freeCapacity(b, rule)];
    if (freeA === freeB) continue;
    if (freeA === undefined) return 1;
    if (freeB === undefined) return -1;
    return rule.order === 'Descending' ? freeB - freeA : freeA - freeB;
  }
  return 0;
}
