import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Edit, selfAllocated, withLabel, withMetadata, withState, withStatus } from '../../src/agent/sdk/edits.js';
import { mergePatch } from '../../src/agent/store/merge-patch.js';
import { rebase } from '../../src/agent/store/rebase.js';
import { ANNOTATIONS, type GameServer, type GameServerState } from '../../src/resources/index.js';
import { serverWith } from './support/servers.js';

const becomes =
  (state: GameServerState): Edit =>
  (server) =>
    withState(server, state);
const allocatedAt =
  (time: number): Edit =>
  (server) =>
    selfAllocated(server, time);
const labelled: Edit = (server) => withMetadata(server, 'labels', 'team', 'ops');
const same: Edit = (server) => server;
const allocateThenReady: Edit = (server) => withState(selfAllocated(server, 2), 'Ready');

test.each<[string, Edit, Edit, Edit, GameServerState]>([
  ['Ready is stored over a change of labels', same, becomes('Ready'), labelled, 'Ready'],
  ['Ready ends the match that the game knew', allocatedAt(1), becomes('Ready'), labelled, 'Ready'],
  ['a queued Reserve loses to an allocation', becomes('Ready'), becomes('Reserved'), allocatedAt(1), 'Allocated'],
  ['a queued Ready loses to a second allocation', allocatedAt(1), becomes('Ready'), allocatedAt(2), 'Allocated'],
  ['so does a whole queued match', becomes('Ready'), allocateThenReady, allocatedAt(3), 'Allocated'],
  ['a game that has shut down hosts no match', becomes('Ready'), becomes('Shutdown'), allocatedAt(1), 'Shutdown'],
  ['nothing revives an ended server', becomes('Ready'), allocatedAt(1), becomes('Shutdown'), 'Shutdown'],
])('%s', (_rule, before, game, others, state) => {
  const base = before(serverWith());
  expect(rebase({ base, draft: game(base), stored: others(base) }).status.state).toBe(state);
});

test("the game's labels join everybody else's", () => {
  const base = serverWith();
  const { labels } = rebase({ base, draft: withLabel(base, 'map', 'dust'), stored: labelled(base) }).metadata;
  expect(labels).toEqual({ team: 'ops', 'agones.dev/sdk-map': 'dust' });
});

const SEEDED = { seed: 4, numRuns: 300 };

test("a counter keeps both sides' changes, within its capacity", () => {
  const count = fc.integer({ min: 0, max: 10 });
  const withCount = (count: number) => serverWith({ counters: { rooms: { count, capacity: 10 } } });
  const keepsBoth = fc.property(count, count, count, (base, draft, stored) => {
    const merged = rebase({ base: withCount(base), draft: withCount(draft), stored: withCount(stored) });
    expect(merged.status.counters!.rooms!.count).toBe(Math.min(10, Math.max(0, stored + draft - base)));
  });
  fc.assert(keepsBoth, SEEDED);
});

test("a list keeps both sides' changes, and an allocation's come first when it is full", () => {
  const values = fc.uniqueArray(fc.constantFrom(...'abcdefg'), { maxLength: 4 });
  const server = serverWith();
  const withValues = (values: string[]) => withStatus(server, { lists: { teams: { capacity: 4, values } } });
  const keepsBoth = fc.property(values, values, values, (base, draft, stored) => {
    const { lists } = rebase({ base: withValues(base), draft: withValues(draft), stored: withValues(stored) }).status;
    const merged = lists!.teams!.values;
    const removed = base.filter((value) => !draft.includes(value) || !stored.includes(value));
    const wanted = new Set([...stored, ...draft].filter((value) => !removed.includes(value)));
    expect(merged).toEqual([...wanted].slice(0, 4));
  });
  fc.assert(keepsBoth, SEEDED);
});

test('a merge patch holds only what changed', () => {
  const before = { kept: { a: 1 }, list: [1], same: [2], gone: 'x', deep: { a: 1, b: 2 }, unset: undefined };
  const after = { kept: { a: 1 }, list: [1, 2], same: [2], gone: undefined, deep: { a: 0, b: 2 }, added: { c: 3 } };
  expect(mergePatch(before, after)).toEqual({ list: [1, 2], gone: null, deep: { a: 0 }, added: { c: 3 } });
  expect(mergePatch(before, structuredClone(before))).toBeUndefined();
});

test("request ids end with their match, even when the game's Ready and Allocate share a write", () => {
  const handedOut =
    (ids: string, at: number): Edit =>
    (server) =>
      withMetadata(selfAllocated(server, at), 'annotations', ANNOTATIONS.servedRequests, ids);
  const base = handedOut('m3', 1)(serverWith({}));
  const idsAfter = (draft: GameServer, stored = base) =>
    rebase({ base, draft, stored }).metadata.annotations?.[ANNOTATIONS.servedRequests];
  const next = selfAllocated(withState(base, 'Ready'), 3);
  expect(idsAfter(next)).toBeUndefined();
  expect(idsAfter(selfAllocated(base, 3))).toBe('m3');
  expect(idsAfter(next, handedOut('m3,m4', 2)(base))).toBe('m3,m4');
});
