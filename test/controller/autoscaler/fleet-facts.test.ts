import { expect, test } from 'vitest';
import { systemClock } from '../../../src/base/clock.js';
import { fleetFacts } from '../../../src/controller/autoscaler/fleet-facts.js';
import { Census } from '../../../src/controller/census.js';
import { ownedBy } from '../../../src/controller/children.js';
import { Occupancy } from '../../../src/controller/occupancy.js';
import { portFaults } from '../../../src/controller/ports/allowed.js';
import type { Node } from '../../../src/resources/core/index.js';
import { Fleet, type GameServer, type GameServerSet } from '../../../src/resources/index.js';
import { aServer, HandFedStore } from '../../support/servers.js';

test('the free room of a match on a port that is no longer allowed counts as taken', () => {
  const counters = { rooms: { count: 1, capacity: 10 } };
  const fleet = { metadata: { name: 'fleet', uid: 'fleet' }, spec: { template: { spec: { counters } } } };
  const [servers, sets] = [new HandFedStore<GameServer>(), new HandFedStore<GameServerSet>()];
  const portFaultOf = portFaults({ portRanges: { default: '7000-7009' }, reservedPorts: [] });
  const census = new Census({ servers, sets, nodes: new HandFedStore<Node>() }, portFaultOf);
  const occupancy = new Occupancy(servers);
  sets.put({ metadata: { name: 'set', uid: 'set', ownerReferences: ownedBy(Fleet, fleet) } } as GameServerSet);
  for (const port of [7000, 8000])
    servers.put(aServer(`on-${port}`, { state: 'Allocated', counters, ports: [{ port }] }));

  const facts = fleetFacts({ census, occupancy, clock: systemClock }, fleet as unknown as Fleet);
  expect(facts.rooms('Counter', 'rooms')?.matches).toEqual({ servers: 2, count: 11, capacity: 20 });
});
