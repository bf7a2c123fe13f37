import * as z from 'zod';
import { entryOf, sum } from '../../base/collections.js';
import { type Fleet, type GameServer, gameServerSpec } from '../../resources/index.js';
import { IDLE_STAGES, MATCH_STAGES, matchesIn } from '../census.js';
import type { ControllerContext } from '../context.js';
import type { Room } from '../occupancy.js';
import { inRemovalOrder } from '../sets/decide.js';
import type { FleetFacts } from './decide.js';

type Holder = Pick<GameServer['status'], 'counters' | 'lists'>;

// A template is stored without its defaults.
const withDefaults = z.object({ counters: gameServerSpec.shape.counters, lists: gameServerSpec.shape.lists });

function roomIn({ counters, lists }: Holder, type: 'Counter' | 'List', key: string): Room | undefined {
  if (type === 'Counter') return entryOf(counters, key);
  const list = entryOf(lists, key);
  return list && { count: list.values.length, capacity: list.capacity };
}

/** Read from the servers themselves, which the fleet's status would show only later. */
export function fleetFacts(
  { census, occupancy, clock }: Pick<ControllerContext, 'census' | 'occupancy' | 'clock'>,
  fleet: Fleet,
): Omit<FleetFacts, 'answerOf'> {
  const sets = census.setsOf(fleet);
  return {
    now: clock.now(),
    allocatedServers: () => sum(sets, (set) => census.count(set).allocated),
    rooms(type, key) {
      const fresh = roomIn(withDefaults.safeParse(fleet.spec.template.spec).data ?? {}, type, key);
      if (!fresh) return undefined;
      const roomOf = ({ status }: GameServer): Room => roomIn(status, type, key) ?? { count: 0, capacity: 0 };
      const { count, capacity } = occupancy.sumOf(sets, MATCH_STAGES, type, key);
      const unusable = sum(census.closedMatches(sets).map(roomOf), (room) => room.capacity - room.count);
      // The idle servers are the buffer, so there are few however large the fleet.
      const idle = sets.flatMap((set) => [...census.serversOf(set, IDLE_STAGES)]);
      return {
        replicas: fleet.spec.replicas,
        fresh,
        matches: {
          servers: sum(sets, (set) => matchesIn(census.count(set))),
          count: Math.min(count + unusable, capacity),
          capacity,
        },
        idle: inRemovalOrder(idle, fleet.spec, (node) => census.servingOn(node))
          .reverse()
          .map(roomOf),
        allocatedCount: occupancy.sumOf(sets, ['allocated'], type, key).count,
      };
    },
  };
}
