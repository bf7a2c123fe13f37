// One run's games, from their start to the end of their matches.
import { setMaxListeners } from 'node:events';
import { SECOND, systemClock } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { DeadlineError, KubeUpError } from '../../base/errors.js';
import { anySignal } from '../../base/signals.js';
import { done, notYet, waitFor } from '../../base/wait.js';
import { ifPresent, isUnreachable, keyOf, type KubeApi, WatchCache, writeEach } from '../../kube/index.js';
import { hasCondition, hasFinished, Node, Pod } from '../../resources/core/index.js';
import { GameServer, GameServerAllocation, hasEnded, hasFailed, SYSTEM_NAMESPACE } from '../../resources/index.js';
import { sendAllocation } from '../games/allocate.js';
import { hasStarted, nameOf, podAddressOf, whyClosed, willNotStart } from './minions.js';
import {
  allocationOn,
  echoOn,
  gameOn,
  madeBy,
  nameOn,
  ORDERS,
  type Orders,
  type Peer,
  reportOf,
  type Run,
} from './objects.js';

const LOOK_EVERY_MS = SECOND / 10;

type Update = (text: string) => void;

/** Each method takes the names of nodes. */
export class Games {
  private readonly servers: WatchCache<GameServer>;
  private readonly pods: WatchCache<Pod>;

  constructor(
    private readonly api: KubeApi,
    private readonly run: Run,
    private readonly signal: AbortSignal,
  ) {
    const options = { ...madeBy(run), clock: systemClock };
    this.servers = new WatchCache(api, GameServer, options);
    this.pods = new WatchCache(api, Pod, options);
  }

  /** Until the signal aborts. */
  async follow(): Promise<void> {
    await Promise.all([this.servers.run(this.signal), this.pods.run(this.signal)]);
  }

  on(node: string): GameServer | undefined {
    return this.servers.get(keyOf(this.refOn(node)));
  }

  /** The game or the master's pod there, while others can reach it. */
  peerOn(node: string): Peer | undefined {
    const [game, echo] = [this.on(node), this.pods.get(keyOf(this.refOn(node)))];
    const isEchoing = echo && hasCondition(echo, 'Ready') && !echo.metadata.deletionTimestamp;
    const address = game && hasStarted(game) ? podAddressOf(game) : isEchoing ? echo.status?.podIP : undefined;
    return address === undefined ? undefined : { node, name: nameOn(this.run, node), address };
  }

  /** By node, the games that did not start, as they were last seen. They have been deleted. */
  async start(
    minions: readonly Node[],
    master: Node | undefined,
    withinMs: number,
    update: Update,
  ): Promise<Map<string, GameServer | undefined>> {
    const { api, run, servers, pods, signal } = this;
    // A create is never aborted half-way: it could then be stored after the removal had looked.
    if (master) await pods.track(() => api.create(Pod, echoOn(run, master)));
    await this.each(minions, (minion) => servers.track(() => api.create(GameServer, gameOn(run, minion))));

    const nodes = minions.map(nameOf);
    const unstarted = new Map<string, GameServer | undefined>();
    const giveUp = (isOver: (game: GameServer | undefined) => boolean): Promise<void> =>
      this.each(
        nodes.filter((node) => !unstarted.has(node) && !this.peerOn(node) && isOver(this.on(node))),
        (node) => {
          unstarted.set(node, this.on(node));
          return ifPresent(api.delete(GameServer, this.refOn(node), { signal }));
        },
      );
    const isSettled = (node: string): boolean => {
      if (this.peerOn(node)) return true;
      if (node !== master?.metadata.name) return unstarted.has(node);
      const echo = pods.get(keyOf(this.refOn(node)));
      return !echo || hasFinished(echo);
    };
    // One that waits for room would take the next free port from a real server, so it goes at once.
    const eachLook = (): Promise<void> => giveUp((game) => !game || willNotStart(game));
    await this.waitOn([...nodes, ...(master ? [master.metadata.name] : [])], isSettled, withinMs, update, eachLook);
    await giveUp(() => true);
    return unstarted;
  }

  /** Resolves once each game has reported or ended, or the time is up. */
  async order(orders: ReadonlyMap<string, Orders>, withinMs: number, update: Update): Promise<void> {
    await this.each([...orders], ([node, own]) => {
      const merge = { metadata: { annotations: { [ORDERS]: JSON.stringify(own) } } };
      return ifPresent(this.api.patch(GameServer, this.refOn(node), { merge }, { signal: this.signal }));
    });
    const isSettled = (node: string): boolean => {
      const game = this.on(node);
      return !game || hasEnded(game) || reportOf(game) !== undefined;
    };
    await this.waitOn([...orders.keys()], isSettled, withinMs, update);
  }

  /** By node: `ok` once the game has heard of its match and ended it, and otherwise what went wrong. */
  async allocate(nodes: readonly string[], withinMs: number, update: Update): Promise<Map<string, string>> {
    const results = new Map(nodes.map((node) => [node, 'The controller did not answer the allocation in time.']));
    const timeout = AbortSignal.timeout(withinMs);
    const signal = anySignal(this.signal, timeout);
    setMaxListeners(0, signal);
    const pending = new Set(nodes);
    const allocateOn = async (node: string): Promise<void> => {
      const request = allocationOn(this.run, node);
      try {
        // A dry run is counted nowhere, so a refusal does not look like a player's.
        const { status } = await this.api.create(GameServerAllocation, request, { dryRun: true, signal });
        if (status?.state !== 'Allocated') {
          results.set(node, 'The controller does not hand out a Ready game there.');
          if (whyClosed(await ifPresent(this.api.get(Node, { name: node }, { signal })))) pending.delete(node);
          return;
        }
        pending.delete(node);
        await sendAllocation(this.api, request, { signal });
        results.set(node, 'ok');
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof KubeUpError) || isUnreachable(error)) throw error;
        results.set(node, error.message);
      }
    };
    await waitFor('the allocations', { everyMs: SECOND, withinMs: Infinity, signal: this.signal }, async () => {
      await this.each([...pending], allocateOn);
      return pending.size === 0 || timeout.aborted ? done(undefined) : notYet('some are refused');
    });

    const unheard = `Its game did not hear of its match within ${formatDuration(withinMs)}.`;
    const playing = nodes.filter((node) => results.get(node) === 'ok');
    await this.waitOn(playing, (node) => this.hasEndedOn(node), withinMs, update);
    for (const node of playing) {
      const game = this.on(node);
      if (game && hasFailed(game)) results.set(node, `Its game failed once it was allocated: ${game.status.message}`);
      else if (!this.hasEndedOn(node)) results.set(node, unheard);
    }
    return results;
  }

  /** It stops at the first failure, so that an API server that is away costs one timeout and not one for each game. */
  private each<T>(items: readonly T[], call: (item: T) => Promise<unknown>): Promise<void> {
    let hasThrown = false;
    return writeEach(items, async (item) => {
      this.signal.throwIfAborted();
      if (hasThrown) return;
      await call(item).catch((error: unknown) => {
        hasThrown = true;
        throw error;
      });
    });
  }

  private hasEndedOn(node: string): boolean {
    const game = this.on(node);
    return !game || hasEnded(game);
  }

  private refOn(node: string): { namespace: string; name: string } {
    return { namespace: SYSTEM_NAMESPACE, name: nameOn(this.run, node) };
  }

  /** Running out of time is a finding, but only if the API server confirms it: a dead watch must blame no minion. */
  private async waitOn(
    nodes: readonly string[],
    isSettled: (node: string) => boolean,
    withinMs: number,
    onSaw: Update,
    eachLook?: () => Promise<void>,
  ): Promise<void> {
    const late = (): string[] => nodes.filter((node) => !isSettled(node));
    try {
      await waitFor('the games', { everyMs: LOOK_EVERY_MS, withinMs, signal: this.signal, onSaw }, async () => {
        await eachLook?.();
        const { length } = late();
        return length === 0 ? done(undefined) : notYet(`waiting for ${length} of ${nodes.length} nodes`);
      });
    } catch (error) {
      if (!(error instanceof DeadlineError)) throw error;
      await this.each(late(), (node) => (this.on(node) ? this.servers : this.pods).refresh(this.refOn(node)));
    }
  }
}
