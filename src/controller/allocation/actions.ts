// What an allocation does to the server that it gets.
import { entryOf, mapValues } from '../../base/collections.js';
import {
  type AllocationSpec,
  ANNOTATIONS,
  type CounterAction,
  type CounterStatus,
  type GameServer,
  type ListAction,
  type ListStatus,
  lastAllocated,
} from '../../resources/index.js';
import { withServed } from './request-ids.js';

export function actOnCounter(
  counter: CounterStatus,
  { action, amount = 0, capacity = counter.capacity }: CounterAction,
): CounterStatus {
  const count = Math.min(counter.count, capacity) + (action === 'Decrement' ? -amount : amount);
  return { count: Math.max(0, Math.min(count, capacity)), capacity };
}

export function actOnList(
  list: ListStatus,
  { capacity = list.capacity, addValues = [], deleteValues }: ListAction,
): ListStatus {
  const deleted = new Set(deleteValues);
  const values = [...new Set([...list.values, ...addValues])].slice(0, capacity);
  return { capacity, values: values.filter((value) => !deleted.has(value)) };
}

function actOnEach<S, A>(
  entries: Record<string, S>,
  actions: Record<string, A>,
  act: (entry: S, action: A) => S,
): Record<string, S> {
  return mapValues(entries, (entry, key) => {
    const action = entryOf(actions, key);
    return action ? act(entry, action) : entry;
  });
}

/** The keys of the labels and annotations that allocations put on the server, and that it still has. */
export function allocatedKeys({ metadata: { labels, annotations } }: GameServer): string[] {
  const keys = annotations?.[ANNOTATIONS.allocatedKeys]?.split(',') ?? [];
  return keys.filter((key) => (entryOf(labels, key) ?? entryOf(annotations, key)) !== undefined);
}

/** The server as one request leaves it. */
export function allocated(server: GameServer, spec: AllocationSpec, requestDigest?: string): GameServer {
  const { metadata, status } = server;
  const served = withServed(server, requestDigest);
  const given = Object.keys({ ...spec.metadata.labels, ...spec.metadata.annotations });
  const keys = [...new Set([...allocatedKeys(server), ...given])].join();
  const { [ANNOTATIONS.servedRequests]: _, ...annotations } = { ...metadata.annotations, ...spec.metadata.annotations };
  return {
    ...server,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...spec.metadata.labels },
      annotations: {
        ...annotations,
        ...(served && { [ANNOTATIONS.servedRequests]: served }),
        ...(keys && { [ANNOTATIONS.allocatedKeys]: keys }),
      },
    },
    status: {
      ...status,
      state: 'Allocated',
      counters: status.counters && actOnEach(status.counters, spec.counters, actOnCounter),
      lists: status.lists && actOnEach(status.lists, spec.lists, actOnList),
    },
  };
}

/** The counters and lists that a request acts on and the server lacks, such as `counter rooms`. */
export function missingKeys({ status }: GameServer, { counters, lists }: AllocationSpec): string[] {
  const missing = (what: string, actions: object, entries?: Record<string, unknown>): string[] =>
    Object.keys(actions).flatMap((key) => (entryOf(entries, key) ? [] : [`${what} ${key}`]));
  return [...missing('counter', counters, status.counters), ...missing('list', lists, status.lists)];
}

/** Always later than the last one: its change is how games and the agent notice an allocation. */
export const nextStamp = (server: GameServer, now: number): string =>
  new Date(Math.max(now, (Date.parse(lastAllocated(server) ?? '') || 0) + 1)).toISOString();
