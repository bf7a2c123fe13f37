import { entryOf, mapValues } from '../../base/collections.js';
import {
  ANNOTATIONS,
  type CounterStatus,
  type GameServer,
  hasEnded,
  lastAllocated,
  type ListStatus,
} from '../../resources/index.js';
import { wasAllocatedSince, withMetadata, withStatus } from '../sdk/edits.js';

/** One value in three versions: as the game found it, as the game left it, and as it is stored now. */
interface ThreeWay<T> {
  readonly base: T;
  readonly draft: T;
  readonly stored: T;
}

const part = <T, U>({ base, draft, stored }: ThreeWay<T>, pick: (whole: T) => U): ThreeWay<U> => ({
  base: pick(base),
  draft: pick(draft),
  stored: pick(stored),
});

const newest = <T>({ base, draft, stored }: ThreeWay<T>): T => (draft === base ? stored : draft);

function rebaseTexts(maps: ThreeWay<Record<string, string> | undefined>): Record<string, string> | undefined {
  if (maps.draft === maps.base) return maps.stored;
  const keys = Object.keys({ ...maps.stored, ...maps.draft });
  const entries = keys.map((key) => [key, newest(part(maps, (map) => entryOf(map, key)))] as const);
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/** The game's change counts as a difference, so what an allocation added meanwhile is kept. */
function rebaseCounter(counter: ThreeWay<CounterStatus>): CounterStatus {
  const capacity = newest(part(counter, (version) => version.capacity));
  const count = counter.stored.count + (counter.draft.count - counter.base.count);
  return { count: Math.max(0, Math.min(count, capacity)), capacity };
}

function rebaseList(list: ThreeWay<ListStatus>): ListStatus {
  const capacity = newest(part(list, (version) => version.capacity));
  const { base, draft, stored } = part(list, ({ values }) => new Set(values));
  const kept = [...stored].filter((value) => draft.has(value) || !base.has(value));
  const added = [...draft].filter((value) => !base.has(value) && !stored.has(value));
  return { capacity, values: [...kept, ...added].slice(0, capacity) };
}

function rebaseEach<T>(
  maps: ThreeWay<Record<string, T> | undefined>,
  rebaseOne: (entry: ThreeWay<T>) => T,
): Record<string, T> | undefined {
  if (maps.draft === maps.base || !maps.stored) return maps.stored;
  return mapValues(maps.stored, (stored, key) => {
    const [base, draft] = [entryOf(maps.base, key), entryOf(maps.draft, key)];
    return base && draft && base !== draft ? rebaseOne({ base, draft, stored }) : stored;
  });
}

export const changesState = (before: GameServer, after: GameServer): boolean =>
  before.status.state !== after.status.state ||
  before.status.reservedUntil !== after.status.reservedUntil ||
  lastAllocated(before) !== lastAllocated(after);

/** An allocation beats every call that was made without knowing of it, unless the game has ended. */
function decidesState({ base, draft, stored }: ThreeWay<GameServer>): GameServer {
  if (!changesState(base, draft) || hasEnded(stored)) return stored;
  return wasAllocatedSince(base, stored) && !hasEnded(draft) ? stored : draft;
}

export function withStateOf(server: GameServer, source: GameServer): GameServer {
  const { state, reservedUntil, reason, message } = source.status;
  const changed = withStatus(server, { state, reservedUntil, reason, message });
  return [ANNOTATIONS.lastAllocated, ANNOTATIONS.servedRequests].reduce(
    (result, key) => withMetadata(result, 'annotations', key, source.metadata.annotations?.[key]),
    changed,
  );
}

/** Carries a game's unstored changes over to a newer version of its server. */
export function rebase(server: ThreeWay<GameServer>): GameServer {
  const { base, draft, stored } = server;
  if (draft === base) return stored;
  const merged: GameServer = {
    ...stored,
    metadata: {
      ...stored.metadata,
      labels: rebaseTexts(part(server, ({ metadata }) => metadata.labels)),
      annotations: rebaseTexts(part(server, ({ metadata }) => metadata.annotations)),
    },
    status: {
      ...stored.status,
      players: newest(part(server, ({ status }) => status.players)),
      counters: rebaseEach(
        part(server, ({ status }) => status.counters),
        rebaseCounter,
      ),
      lists: rebaseEach(
        part(server, ({ status }) => status.lists),
        rebaseList,
      ),
    },
  };
  return withStateOf(merged, decidesState(server));
}
