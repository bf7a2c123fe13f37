import { expect, test, vi } from 'vitest';
import { Rankings } from '../../../src/controller/sets/rankings.js';
import { type GameServer, type GameServerSet, isReady } from '../../../src/resources/index.js';
import { aServer, HandFedStore } from '../../support/servers.js';
import { VirtualClock } from '../../support/virtual-clock.js';

const set = { metadata: { name: 'set', uid: 'set' }, spec: { scheduling: 'Packed' } } as GameServerSet;

function ranked(size: number) {
  const [servers, clock] = [new HandFedStore<GameServer>(), new VirtualClock()];
  const ready = aServer('any', { state: 'Ready' });
  for (let n = 0; n < size; n++) servers.put({ ...ready, metadata: { ...ready.metadata, name: `s${n}` } });
  const rankings = new Rankings({ servers, sets: new HandFedStore<GameServerSet>() }, clock);
  const rank = vi.fn(() => [...servers.values()].filter(isReady));
  const take = (amount: number, from = set) =>
    rankings.take(from, amount, rank, ({ metadata }) => metadata.name !== 's4').map(({ metadata }) => metadata.name);
  return { servers, clock, rank, take };
}

test('the passes of a large scale-down share a ranking, less the servers that have changed or must stay', () => {
  const { servers, rank, take } = ranked(300);
  expect(take(2)).toEqual(['s0', 's1']);
  servers.put(aServer('s2', { state: 'Allocated' }));
  expect(take(2)).toEqual(['s3', 's5']);
  expect(rank).toHaveBeenCalledTimes(1);
});

test('a set is ranked again after a while, when its settings change, and when the ranking runs out', async () => {
  const { clock, rank, take } = ranked(300);
  take(1);
  await clock.advance(1000);
  take(1);
  const spread = { ...set, spec: { ...set.spec, scheduling: 'Distributed' } } as const;
  take(1, spread);
  expect(take(300, spread)).toHaveLength(300);
  expect(rank).toHaveBeenCalledTimes(4);
});

test('a small set is ranked afresh each time', () => {
  const { take } = ranked(10);
  expect([take(1), take(1)]).toEqual([['s0'], ['s0']]);
});
