import * as z from 'zod';
import { sum } from '../../base/collections.js';
import { entryOf } from '../../base/records.js';
import { type Fleet, type GameServer, gameServerSpec } from '../../resources/index.js';
import { isOffered } from '../allocation/choose.js';
import { IDLE_STAGES, type Stage } from '../census.js';
import type { Context } from '../context.js';
import { inRemovalOrder } from '../sets/decide.js';
import type { Facts } from './decide.js';
import type { Room } from './sizing.js';

type Holder = Pick<GameServer['status'], 'counters' | 'lists'>;

// A template is stored without its defaults.
const withDefaults = z.object({ counters: gameServerSpec.shape.counters, lists: gameServerSpec.shape.lists });

function roomIn({ counters, lists }: Holder, type: 'Counter' | 'List', key: string): Room | undefined {
  if (type === 'Counter') return entryOf(counters, key);
  const list = entryOf(lists, key);
  return list && { count: list.values.length, capacity: list.capacity };
}

/** Read from the servers themselves, which the fleet's status would show only later. */
export function fleetFacts({ census, nodes, clock }: Context, fleet: Fleet): Omit<Facts, 'answerOf'> {
  const sets = census.setsOf(fleet);
  const serversAt = (stages: readonly Stage[]): GameServer[] =>
    sets.flatMap((set) => [...census.serversOf(set, stages)]);
  return {
    now: clock.now(),
    allocatedServers: () => sum(sets, (set) => census.count(set).allocated),
    rooms(type, key) {
      const fresh = roomIn(withDefaults.safeParse(fleet.spec.template.spec).data ?? {}, type, key);
      if (!fresh) return undefined;
      const roomOf = ({ status }: GameServer): Room => roomIn(status, type, key) ?? { count: 0, capacity: 0 };
      const usableRoomOf = (server: GameServer): Room => {
        const room = roomOf(server);
        return isOffered(server, nodes) ? room : { ...room, count: room.capacity };
      };
      const idle = inRemovalOrder(serversAt(IDLE_STAGES), fleet.spec, (node) => census.servingOn(node));
      return {
        fresh,
        matches: serversAt(['allocated', 'reserved']).map(usableRoomOf),
        idle: idle.reverse().map(roomOf),
        allocatedCount: sum(serversAt(['allocated']), (server) => roomOf(server).count),
      };
    },
  };
}
