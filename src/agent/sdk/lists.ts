import { entryOf } from '../../base/collections.js';
import { type GameServer, type ListStatus, MAX_LIST_CAPACITY } from '../../resources/index.js';
import type { List } from '../proto/beta_pb.js';
import { quoted, refusal, withStatus } from './edits.js';
import { FIXED_TEXTS } from './fixed-texts.js';
import { toNumber } from './message.js';

const FIELDS = ['name', 'capacity', 'values'];

export function listOf({ status }: GameServer, name: string): ListStatus {
  const list = entryOf(status.lists, name);
  if (!list) throw refusal(`list not found: ${quoted(name)}. Declare it in spec.lists`);
  return list;
}

const withList = (server: GameServer, name: string, list: ListStatus): GameServer =>
  withStatus(server, { lists: { ...server.status.lists, [name]: list } });

/** Changes the fields that the mask names. Values beyond the capacity are dropped. */
export function withListUpdate(server: GameServer, update: List, mask: readonly string[]): GameServer {
  const unknown = mask.find((field) => !FIELDS.includes(field));
  if (unknown !== undefined) throw refusal(`invalid argument: a list has no field ${quoted(unknown)}`);
  const before = listOf(server, update.name);
  // The official Node SDK sends an empty mask with a new capacity.
  const setsCapacity = mask.length === 0 ? update.capacity !== 0n : mask.includes('capacity');
  const capacity = setsCapacity ? toNumber(update.capacity) : before.capacity;
  if (capacity < 0 || capacity > MAX_LIST_CAPACITY) {
    throw refusal(FIXED_TEXTS.listCapacity(capacity));
  }
  const values = mask.includes('values') ? [...new Set(update.values)] : before.values;
  return withList(server, update.name, { capacity, values: values.slice(0, capacity) });
}

export function withListValue(server: GameServer, name: string, value: string): GameServer {
  const { capacity, values } = listOf(server, name);
  if (values.length >= capacity) throw refusal(FIXED_TEXTS.fullList(capacity, values.length));
  if (values.includes(value)) throw refusal(`already exists: ${quoted(value)} is in list ${quoted(name)}`);
  return withList(server, name, { capacity, values: [...values, value] });
}

export function withoutListValue(server: GameServer, name: string, value: string): GameServer {
  const { capacity, values } = listOf(server, name);
  if (!values.includes(value)) throw refusal(FIXED_TEXTS.noValue(value, name));
  return withList(server, name, { capacity, values: values.filter((other) => other !== value) });
}
