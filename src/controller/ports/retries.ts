import { type Clock, MINUTE, SECOND } from '../../base/clock.js';
import { delayAfter, type View } from '../../kube/index.js';
import { type GameServer, type GameServerSet, ownerOf } from '../../resources/index.js';

const BACKOFF = { firstMs: 2 * SECOND, longestMs: 10 * MINUTE };

interface Tries {
  readonly count: number;
  readonly nextAt: number;
  /** They had the numbers of an earlier try free, and so lack something else. */
  readonly fullNodes: readonly string[];
}

const setOf = (server: GameServer): string | undefined => ownerOf(server, 'GameServerSet')?.uid;

/**
 * A pod may lack its port on some nodes and CPU on the rest. The scheduler does not say whether the first kind have
 * CPU, so only another number can tell. A set tries that with one server at a time, and ever more seldom until one
 * is placed, or a cluster that is simply full would churn for good.
 */
export class PortRetries {
  private readonly tries = new Map<string | undefined, Tries>();

  constructor(
    { servers, sets }: { servers: View<GameServer>; sets: View<GameServerSet> },
    private readonly clock: Clock,
  ) {
    sets.onChange((set, after) => !after && this.tries.delete(set?.metadata.uid));
    servers.onChange((before, after) => {
      if (after?.status.nodeName && !before?.status.nodeName) this.tries.delete(setOf(after));
    });
  }

  nextAt(server: GameServer): number {
    return this.tries.get(setOf(server))?.nextAt ?? 0;
  }

  fullNodes(server: GameServer): readonly string[] {
    return this.tries.get(setOf(server))?.fullNodes ?? [];
  }

  /** The server is given up, though these nodes had its ports free. */
  note(server: GameServer, nodes: readonly string[]): void {
    const set = setOf(server);
    const count = (this.tries.get(set)?.count ?? 0) + 1;
    const known = this.fullNodes(server);
    const news = nodes.filter((node) => !known.includes(node));
    // With no news, every node has had its turn. One may have room by now, so the round starts again.
    const fullNodes = news.length > 0 ? [...known, ...news] : nodes;
    if (set) this.tries.set(set, { count, nextAt: this.clock.now() + delayAfter(count, BACKOFF), fullNodes });
  }
}
