import { SECOND } from '../../../../src/base/clock.js';
import { isTransient } from '../../../../src/kube/index.js';
import { admitAllocation, ANNOTATIONS, Fleet, type GameServer, LABELS } from '../../../../src/resources/index.js';
import type { Action } from '../history.js';
import type { Allocations } from '../promises/allocations.js';
import { NAMESPACE, nth, type World } from '../world.js';
import type { Controllers } from './controller.js';
import type { GameProcess } from './game-process.js';

const PATIENCE_MS = 5 * SECOND;
const MOST_TRIES = 4;

/** Asks the real allocator for servers. Each request leaves its ticket in a list of the server that it gets. */
export class Matchmaker {
  private tickets = 0;

  constructor(
    private readonly world: World,
    private readonly controllers: Controllers,
    private readonly allocations: Allocations,
    private readonly games: () => GameProcess[],
  ) {}

  allocate(wish: Action<'allocate'>) {
    for (let n = 0; n < wish.requests; n++) this.world.time.after(n * wish.apartMs, () => this.request(wish));
  }

  private request(wish: Action<'allocate'>) {
    const { time, api, observer } = this.world;
    const ticket = `t${++this.tickets}`;
    // One more choice than there are fleets: any server, a lone one too.
    const fleet = nth([...api.all(Fleet), undefined], wish.which);
    const matchLabels = fleet && { [LABELS.fleet]: fleet.metadata.name };
    const request = admitAllocation({
      metadata: { annotations: wish.hasId ? { [ANNOTATIONS.requestId]: ticket } : {} },
      spec: {
        selectors: [...(wish.joins ? [{ matchLabels, gameServerState: 'Allocated' }] : []), { matchLabels }],
        scheduling: fleet?.spec.scheduling,
        counters: { rounds: { action: 'Increment', amount: 1 } },
        lists: { tickets: { addValues: [ticket] } },
      },
    });
    if (!request.ok) throw new Error(JSON.stringify(request.problems));
    this.allocations.asked(ticket, wish.joins);

    let isAnswered = false;
    const ask = (tries: number) => {
      if (isAnswered) return;
      if (tries > 1) observer.count('allocation: repeated');
      const askAgain = (ms: number) =>
        wish.hasId && tries < MOST_TRIES ? time.after(ms, () => ask(tries + 1)) : () => {};
      const cancel = askAgain(PATIENCE_MS);
      const awake = this.controllers.leaders.filter(({ clock }) => !clock.isFrozen);
      nth(awake, Math.floor(time.random() * 60))
        ?.allocator.allocate(NAMESPACE, request.value)
        .then((outcome) => {
          isAnswered = true;
          observer.count(`allocation: ${outcome.state}`);
          if (outcome.state === 'Allocated') this.sendPlayers(ticket, outcome.server, wish);
        })
        .catch((error: unknown) => {
          if (!isTransient(error)) return time.fail(error);
          cancel();
          askAgain(time.upTo(SECOND));
        });
    };
    ask(1);
  }

  private sendPlayers(ticket: string, server: GameServer, { lastsMs, then }: Action<'allocate'>) {
    this.allocations.answered(ticket, server);
    const game = this.games().find(({ serverUid }) => serverUid === server.metadata.uid);
    if (lastsMs) this.world.time.after(lastsMs, () => game?.call(then));
  }
}
