import { type Clock, MINUTE, SECOND } from '../../base/clock.js';
import { delayAfter, type View } from '../../kube/index.js';
import { type GameServer, type GameServerSet, hasEnded, isStarting, ownerOf } from '../../resources/index.js';
import type { Cause } from '../servers/pod-state.js';

const BACKOFF = { firstMs: 2 * SECOND, longestMs: MINUTE };
// One bad start may be chance, and is replaced at once.
const FAILING_AFTER_ROUNDS = 2;

/** The reasons that a set gives for removing a server. */
export const REMOVALS = {
  surplus: { reason: 'ScaledDown', message: 'Its set needs fewer servers.' },
  moved: { reason: 'Moved', message: 'Its node is cordoned, or its agent is being replaced.' },
} as const;

/** These say nothing about the template. */
export const BLAMELESS = [
  REMOVALS.surplus.reason,
  REMOVALS.moved.reason,
  'PortTaken',
  'NodeGone',
  'NodeNotReady',
  'NoAgent',
  'NodePressure',
  'PortNotAllowed',
];

interface Streak {
  /** How many times in a row the set made servers, and one died before any was Ready. */
  rounds: number;
  /** How many single servers it has tried since. Each doubles the pause, however late its death is seen. */
  tries: number;
  hasTriedAgain: boolean;
  notBefore: number;
  cause: Cause;
}

function causeOf({ status: { state, reason, message } }: GameServer): Cause {
  if (reason && message) return { reason, message };
  return state === 'Shutdown'
    ? { reason: 'GameShutDown', message: 'The game shut down before it was Ready.' }
    : { reason: 'Unhealthy', message: 'The game failed its health check before it was Ready.' };
}

/** Notices a set whose servers keep dying before Ready, and slows it to one new server at a time. */
export class StartFailures {
  private readonly streaks = new Map<string | undefined, Streak>();
  private listener: ((set: GameServerSet) => void) | undefined;

  constructor(
    { servers, sets }: { servers: View<GameServer>; sets: View<GameServerSet> },
    private readonly clock: Clock,
  ) {
    sets.onChange((set, after) => !after && this.streaks.delete(set?.metadata.uid));
    servers.onChange((before, after) => {
      const owner = after && ownerOf(after, 'GameServerSet');
      if (!owner || !before || !isStarting(before) || isStarting(after) || after.metadata.deletionTimestamp) return;
      if (!hasEnded(after)) return void this.streaks.delete(owner.uid);
      const set = sets.get(`${after.metadata.namespace}/${owner.name}`);
      if (set && !BLAMELESS.includes(after.status.reason ?? '')) this.failed(set, causeOf(after));
    });
  }

  onFailure(listener: (set: GameServerSet) => void): void {
    this.listener = listener;
  }

  failed(set: GameServerSet, cause: Cause): void {
    const { uid } = set.metadata;
    const streak = this.streaks.get(uid) ?? { rounds: 0, tries: 0, hasTriedAgain: true, notBefore: 0, cause };
    // The servers of one batch fail together, and count once.
    if (!streak.hasTriedAgain) return;
    const longer = { ...streak, rounds: streak.rounds + 1, hasTriedAgain: false, cause };
    this.streaks.set(uid, { ...longer, notBefore: this.nextTry(longer) });
    this.listener?.(set);
  }

  /** Why the set's servers keep dying, if they do. */
  causeFor({ metadata: { uid } }: GameServerSet): Cause | undefined {
    const streak = this.streaks.get(uid);
    return streak && streak.rounds >= FAILING_AFTER_ROUNDS ? streak.cause : undefined;
  }

  /** How many of the wanted servers may be made now, and when to ask for the rest. */
  permit(set: GameServerSet, wanted: number): { now: number; againInMs?: number } {
    const streak = this.streaks.get(set.metadata.uid);
    if (!streak || wanted === 0) return { now: wanted };
    const againInMs = streak.notBefore - this.clock.now();
    if (againInMs > 0) return { now: 0, againInMs };
    streak.hasTriedAgain = true;
    if (!this.causeFor(set)) return { now: wanted };
    streak.tries++;
    streak.notBefore = this.nextTry(streak);
    return { now: 1 };
  }

  private nextTry({ rounds, tries }: Streak): number {
    return this.clock.now() + (rounds < FAILING_AFTER_ROUNDS ? 0 : delayAfter(tries + 1, BACKOFF));
  }
}
