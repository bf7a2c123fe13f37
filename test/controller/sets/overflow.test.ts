import { expect, test, vi } from 'vitest';
import { Census } from '../../../src/controller/census.js';
import { overflowFinder } from '../../../src/controller/sets/overflow.js';
import type { Node } from '../../../src/resources/core/index.js';
import type { GameServer, GameServerSet } from '../../../src/resources/index.js';
import { aServer, HandFedStore } from '../../support/servers.js';

const labels = { old: 'true' };

test("a set's matches are visited only after a change that may leave one to mark", () => {
  const [servers, sets] = [new HandFedStore<GameServer>(), new HandFedStore<GameServerSet>()];
  const census = new Census({ servers, sets, nodes: new HandFedStore<Node>() }, () => undefined);
  const visits = vi.spyOn(census, 'serversOf');
  const find = overflowFinder({ servers, sets, census });
  const resize = (replicas: number, generation: number) => {
    const metadata = { name: 'set', namespace: 'default', uid: 'set', generation };
    sets.put({ metadata, spec: { replicas, allocationOverflow: { labels } } } as unknown as GameServerSet);
  };
  const unmarked = () => find(sets.get('default/set')!).map(({ metadata }) => metadata.name);

  resize(1, 1);
  servers.put(aServer('a', { state: 'Allocated' }, { labels }));
  servers.put(aServer('b', { state: 'Allocated' }));
  expect(unmarked()).toEqual([]);
  servers.put(aServer('b', { state: 'Allocated', counters: { rooms: { count: 1, capacity: 2 } } }));
  expect(unmarked()).toEqual([]);
  expect(visits).toHaveBeenCalledTimes(1);

  servers.put(aServer('a', { state: 'Allocated' }));
  expect(unmarked()).toEqual(['a']);
  servers.put(aServer('a', { state: 'Allocated' }, { labels }));
  expect(unmarked()).toEqual([]);
  resize(0, 2);
  expect(unmarked()).toEqual(['b']);
});
