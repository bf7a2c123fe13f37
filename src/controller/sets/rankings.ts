import type { Clock } from '../../base/clock.js';
import { keyOf, type View } from '../../kube/index.js';
import type { GameServer, GameServerSet } from '../../resources/index.js';

// Ranking takes about a hundredth of this. A ranking of ten thousand servers lasts a second, and one of ten no time.
const KEPT_MS_PER_SERVER = 0.1;
const FEWEST_WORTH_KEEPING = 200;

interface Ranking {
  /** The settings that it went by. */
  readonly order: string;
  readonly until: number;
  /** The next to be removed is last. */
  readonly servers: GameServer[];
}

/** A large set is scaled down in many passes. They share one ranking of its Ready servers, for a short while. */
export class Rankings {
  private readonly kept = new Map<string | undefined, Ranking>();

  constructor(
    private readonly views: { readonly servers: View<GameServer>; readonly sets: View<GameServerSet> },
    private readonly clock: Clock,
  ) {
    views.sets.onChange((set, after) => !after && this.kept.delete(set?.metadata.uid));
  }

  /** The next servers to remove, each as the cache has it now. `rank` gives them all, with the first to go first. */
  take(
    set: GameServerSet,
    amount: number,
    rank: () => GameServer[],
    mayGo: (server: GameServer) => boolean,
  ): GameServer[] {
    const { uid } = set.metadata;
    const now = this.clock.now();
    const order = JSON.stringify([set.spec.scheduling, set.spec.priorities]);
    const ranking = this.kept.get(uid);
    if (ranking?.order === order && now < ranking.until) {
      const taken = this.unchangedOf(ranking.servers, amount, mayGo);
      if (taken.length === amount) return taken;
    }
    const ranked = rank();
    const rest = ranked.slice(amount).reverse();
    if (rest.length < FEWEST_WORTH_KEEPING) this.kept.delete(uid);
    else this.kept.set(uid, { order, until: now + rest.length * KEPT_MS_PER_SERVER, servers: rest });
    return ranked.slice(0, amount);
  }

  private unchangedOf(ranked: GameServer[], amount: number, mayGo: (server: GameServer) => boolean): GameServer[] {
    const taken: GameServer[] = [];
    while (taken.length < amount) {
      const server = ranked.pop();
      if (!server) break;
      const current = this.views.servers.get(keyOf(server.metadata));
      if (current && current.metadata.resourceVersion === server.metadata.resourceVersion && mayGo(current))
        taken.push(current);
    }
    return taken;
  }
}
