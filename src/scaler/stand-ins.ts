// Pauses a group's renewal after a stand-in has failed. The old minions still serve, so it is in no hurry.
import { HOUR, MINUTE } from '../base/clock.js';
import { delayAfter } from '../kube/index.js';
import type { BootFailure } from './boots.js';
import type { Minion } from './minions.js';

const BACKOFF = { firstMs: 5 * MINUTE, longestMs: 2 * HOUR };

interface Pause {
  readonly last: BootFailure;
  /** Stand-ins that were on their way together count once. */
  readonly count: number;
  readonly at: number;
  readonly retryAt: number;
}

export class StandIns {
  private readonly byGroup = new Map<string | undefined, Pause>();
  private readonly trying = new Map<string, { minion: Minion; since: number; failure?: BootFailure }>();

  /** Keeps the cause, for when the minion is seen to have left. */
  explain(failure: BootFailure): void {
    const tried = this.trying.get(failure.instance.id);
    if (tried) tried.failure = failure;
  }

  /** A command may remove a failed stand-in before the scaler has seen why, so any end but service counts. */
  follow(minions: readonly Minion[], now: number): void {
    const standings = new Map(minions.map(({ instance, standing }) => [instance.id, standing]));
    for (const [id, { minion, since, failure }] of this.trying) {
      const standing = standings.get(id);
      if (standing === 'booting') continue;
      this.trying.delete(id);
      if (standing === 'serving') this.byGroup.delete(minion.group);
      if (standing === 'serving' || standing === 'idle' || standing === 'leaving') continue;
      const before = this.byGroup.get(minion.group);
      const count = (before?.count ?? 0) + Number(since > (before?.at ?? -Infinity));
      const last = failure ?? { instance: minion.instance, message: `${id} was lost before it had hosted a game.` };
      this.byGroup.set(minion.group, { last, count, at: now, retryAt: now + delayAfter(count, BACKOFF) });
    }
    for (const minion of minions) {
      const { standing, isOnTrial, instance } = minion;
      if (standing === 'booting' && isOnTrial && !this.trying.has(instance.id))
        this.trying.set(instance.id, { minion, since: now });
    }
  }

  pauseOf(group: string): Pause | undefined {
    return this.byGroup.get(group);
  }

  /** How many old minions may have stand-ins on their way. */
  allowedIn(group: string, now: number): number {
    const pause = this.pauseOf(group);
    return pause ? Number(now >= pause.retryAt) : Infinity;
  }

  forgive(): void {
    this.byGroup.clear();
  }
}
