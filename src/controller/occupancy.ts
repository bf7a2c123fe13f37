import type { View } from '../kube/index.js';
import { type GameServer, type GameServerSet, ownerOf } from '../resources/index.js';
import { type Stage, stageOf } from './census.js';

export type RoomType = 'Counter' | 'List' | 'Players';

/** A counter, a list or the players, of one server or of several together. */
export interface Room {
  readonly count: number;
  readonly capacity: number;
}

// Templates often give a counter a capacity that stands for "no limit", and sums of those must stay exact.
interface Tally {
  readonly type: RoomType;
  readonly key: string;
  readonly stage: Stage;
  servers: number;
  count: bigint;
  capacity: bigint;
}

const capped = (amount: bigint): number => Math.min(Number(amount), Number.MAX_SAFE_INTEGER);

function* roomsOf({ status }: GameServer): Generator<[RoomType, string, Room]> {
  for (const [key, counter] of Object.entries(status.counters ?? {})) yield ['Counter', key, counter];
  for (const [key, { values, capacity }] of Object.entries(status.lists ?? {})) {
    yield ['List', key, { count: values.length, capacity }];
  }
  if (status.players) yield ['Players', '', status.players];
}

/** How full each set's servers are. The sums follow each change, so that no reconcile has to visit the servers. */
export class Occupancy {
  private readonly bySet = new Map<string | undefined, Map<string, Tally>>();

  constructor(servers: View<GameServer>) {
    servers.onChange((before, after) => {
      if (after) this.book(after, 1);
      if (before) this.book(before, -1);
    });
  }

  /** The keys that any server at these stages has. */
  keysIn(sets: readonly GameServerSet[], stages: readonly Stage[], type: RoomType): string[] {
    return sets
      .flatMap(({ metadata }) => [...(this.bySet.get(metadata.uid)?.values() ?? [])])
      .flatMap((tally) => (tally.type === type && stages.includes(tally.stage) ? tally.key : []));
  }

  sumOf(sets: readonly GameServerSet[], stages: readonly Stage[], type: RoomType, key = ''): Room {
    let [count, capacity] = [0n, 0n];
    for (const { metadata } of sets) {
      for (const stage of stages) {
        const tally = this.bySet.get(metadata.uid)?.get(`${stage} ${type} ${key}`);
        count += tally?.count ?? 0n;
        capacity += tally?.capacity ?? 0n;
      }
    }
    return { count: capped(count), capacity: capped(capacity) };
  }

  private book(server: GameServer, sign: 1 | -1): void {
    const set = ownerOf(server, 'GameServerSet')?.uid;
    if (!set) return;
    const stage = stageOf(server);
    for (const [type, key, { count, capacity }] of roomsOf(server)) {
      const tallies = this.bySet.get(set) ?? new Map<string, Tally>();
      const name = `${stage} ${type} ${key}`;
      const tally = tallies.get(name) ?? { type, key, stage, servers: 0, count: 0n, capacity: 0n };
      tally.servers += sign;
      tally.count += BigInt(sign * count);
      tally.capacity += BigInt(sign * capacity);
      if (tally.servers > 0) tallies.set(name, tally);
      else tallies.delete(name);
      if (tallies.size > 0) this.bySet.set(set, tallies);
      else this.bySet.delete(set);
    }
  }
}
