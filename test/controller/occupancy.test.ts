import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sum } from '../../src/base/collections.js';
import { stageOf } from '../../src/controller/census.js';
import { Occupancy } from '../../src/controller/occupancy.js';
import { type GameServer, type GameServerSet, STATES } from '../../src/resources/index.js';
import { aServer, HandFedStore } from '../support/servers.js';

const sets = [{ metadata: { name: 'set', uid: 'set' } }] as GameServerSet[];
const STAGES = ['ready', 'allocated'] as const;

test('the sums are those of the servers as they stand, after any changes', () => {
  const room = fc.record({ count: fc.nat(9), capacity: fc.nat(9) });
  const counters = fc.dictionary(fc.constantFrom('rooms', 'bots'), room);
  const change = fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.record({ state: fc.constantFrom(...STATES), counters }));
  const property = fc.property(fc.array(change, { maxLength: 20, size: 'max' }), (changes) => {
    const servers = new HandFedStore<GameServer>();
    const occupancy = new Occupancy(servers);
    for (const [name, status] of changes) servers.put(aServer(name, status));

    const counted = [...servers.values()].filter((server) => STAGES.some((stage) => stage === stageOf(server)));
    const rooms = counted.flatMap(({ status }) => status.counters?.rooms ?? []);
    expect(occupancy.sumOf(sets, STAGES, 'Counter', 'rooms')).toEqual({
      count: sum(rooms, ({ count }) => count),
      capacity: sum(rooms, ({ capacity }) => capacity),
    });
    const keys = counted.flatMap(({ status }) => Object.keys(status.counters ?? {}));
    expect(new Set(occupancy.keysIn(sets, STAGES, 'Counter'))).toEqual(new Set(keys));
  });
  fc.assert(property, { seed: 1 });
});

test('capacities that stand for "no limit" leave no rounding error behind', () => {
  const servers = new HandFedStore<GameServer>();
  const occupancy = new Occupancy(servers);
  const put = (name: string, capacity: number) =>
    servers.put(aServer(name, { state: 'Ready', counters: { rooms: { count: 0, capacity } } }));
  for (const name of ['a', 'b', 'c']) put(name, Number.MAX_SAFE_INTEGER);
  expect(occupancy.sumOf(sets, STAGES, 'Counter', 'rooms').capacity).toBe(Number.MAX_SAFE_INTEGER);
  for (const name of ['a', 'b', 'c']) put(name, 1);
  expect(occupancy.sumOf(sets, STAGES, 'Counter', 'rooms').capacity).toBe(3);
});
