import { entryOf } from '../../base/collections.js';
import type { CounterStatus, GameServer } from '../../resources/index.js';
import type { CounterUpdateRequest } from '../proto/beta_pb.js';
import { refusal, withStatus } from './edits.js';
import { FIXED_TEXTS } from './fixed-texts.js';
import { toNumber } from './message.js';

export function counterOf({ status }: GameServer, name: string): CounterStatus {
  const counter = entryOf(status.counters, name);
  if (!counter) throw refusal(FIXED_TEXTS.noCounter(name));
  return counter;
}

/** Sets the capacity, then the count, then adds the difference. A count out of range is refused, not clamped. */
export function withCounterUpdate(server: GameServer, update: CounterUpdateRequest): GameServer {
  if (update.capacity === undefined && update.count === undefined && update.countDiff === 0n) {
    throw refusal('invalid argument: give a count, a capacity or a countDiff other than 0');
  }
  const before = counterOf(server, update.name);
  const capacity = toNumber(update.capacity ?? before.capacity);
  if (capacity < 0) throw refusal(FIXED_TEXTS.counterCapacity(capacity));
  const start = toNumber(update.count ?? Math.min(before.count, capacity));
  const count = start + toNumber(update.countDiff);
  const outside = [start, count].find((value) => value < 0 || value > capacity);
  if (outside !== undefined) throw refusal(FIXED_TEXTS.count(outside, capacity));
  return withStatus(server, { counters: { ...server.status.counters, [update.name]: { count, capacity } } });
}
