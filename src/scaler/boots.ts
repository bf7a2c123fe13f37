// Follows the minions that boot, and slows a group down while its boots keep failing. Nothing here does I/O.
import { type Instance, isAlive } from '../aws/index.js';
import { MINUTE, SECOND } from '../base/clock.js';
import { delayAfter } from '../kube/index.js';
import { BOOT_MS, consoleTail, describeBootFailure, groupOf, hasHadAgent } from '../machines/index.js';
import type { Minion } from './minions.js';

const CONSOLE_EVERY_MS = 20 * SECOND;
const CONSOLES_AT_ONCE = 3;
const BACKOFF = { firstMs: 30 * SECOND, longestMs: 30 * MINUTE };

export interface BootFailure {
  readonly instance: Instance;
  readonly message: string;
  /** The end of its console log. */
  readonly output?: string;
}

interface EndedBoot extends BootFailure {
  /** Whether it was for lack of capacity, of which another type may have more. */
  readonly isReclaimed: boolean;
}

interface Streak {
  /** Minions that were launched together count once. */
  readonly length: number;
  readonly at: number;
  readonly last: BootFailure;
}

export class Boots {
  /** The minions that are no longer waited for. */
  readonly failed = new Set<string>();
  private readonly booting = new Map<string, { instance: Instance; dueAt: number; consoleAt: number }>();
  /** Those that have an agent, and only lack a game. */
  private tried = new Set<string>();
  private readonly streaks = new Map<string | undefined, Streak>();

  constructor(private readonly onFailure: (failure: BootFailure) => void) {}

  awaits(id: string): boolean {
    return this.booting.has(id);
  }

  knows(id: string): boolean {
    return this.booting.has(id) || this.failed.has(id);
  }

  /** Returns the boots that EC2 has ended. */
  follow(minions: readonly Minion[], instances: readonly Instance[], now: number): EndedBoot[] {
    const ended: EndedBoot[] = [];
    const byId = new Map(minions.map((minion) => [minion.instance.id, minion]));
    for (const id of this.failed) if (!byId.has(id)) this.failed.delete(id);
    for (const [id, { instance }] of this.booting) {
      const { standing } = byId.get(id) ?? {};
      if (standing === 'booting') continue;
      this.booting.delete(id);
      if (standing === 'serving') this.streaks.delete(groupOf(instance));
      const { stateReason } = instances.find((one) => one.id === id && !isAlive(one)) ?? {};
      if (stateReason !== undefined && !stateReason.includes('UserInitiated')) {
        const isReclaimed = /SpotInstance|InsufficientInstanceCapacity/.test(stateReason);
        ended.push({ instance, message: `${id} ended before it served: ${stateReason}.`, isReclaimed });
      }
    }
    for (const { instance, standing } of minions) {
      if (standing !== 'booting' || this.booting.has(instance.id)) continue;
      this.booting.set(instance.id, { instance, dueAt: now + BOOT_MS, consoleAt: now + CONSOLE_EVERY_MS });
    }
    this.tried = new Set(minions.flatMap(({ node, instance }) => (node && hasHadAgent(node) ? instance.id : [])));
    return ended;
  }

  /** While the scaler cannot wire or admit a minion, the delay is not the minion's fault. */
  startDeadlinesAgain(now: number): void {
    for (const boot of this.booting.values()) boot.dueAt = now + BOOT_MS;
  }

  /** Those whose consoles should be read now, which tell of a failed boot early. */
  toExamine(now: number): Instance[] {
    const due = [...this.booting.values()].filter(({ consoleAt }) => consoleAt <= now);
    const chosen = due.sort((a, b) => a.consoleAt - b.consoleAt).slice(0, CONSOLES_AT_ONCE);
    for (const boot of chosen) boot.consoleAt = now + CONSOLE_EVERY_MS;
    return chosen.map(({ instance }) => instance);
  }

  examined(instance: Instance, consoleLog: string, now: number): void {
    const failure = describeBootFailure(instance.id, consoleLog);
    if (failure === undefined && now < (this.booting.get(instance.id)?.dueAt ?? Infinity)) return;
    const message =
      failure ?? `${instance.id} did not ${this.tried.has(instance.id) ? 'host a game' : 'serve'} in time.`;
    this.fail({ instance, message, output: consoleTail(consoleLog) }, now);
  }

  fail(failure: BootFailure, now: number): void {
    const { instance } = failure;
    this.failed.add(instance.id);
    this.booting.delete(instance.id);
    const { length = 0, at = -Infinity } = this.streaks.get(groupOf(instance)) ?? {};
    // EC2 gives a launch's time in whole seconds.
    const isNewTry = instance.launchedAt + SECOND > at;
    this.streaks.set(groupOf(instance), { length: length + Number(isNewTry), at: isNewTry ? now : at, last: failure });
    this.onFailure(failure);
  }

  /** After a change of settings or image, which may have mended the cause. */
  forgive(): void {
    this.streaks.clear();
  }

  /** Nothing, unless a replacement has failed too. */
  troubleOf(group: string): { readonly last: BootFailure; readonly retryAt: number } | undefined {
    const { length = 0, at = 0, last } = this.streaks.get(group) ?? {};
    return last && length > 1 ? { last, retryAt: at + delayAfter(length - 1, BACKOFF) } : undefined;
  }

  /** A group in trouble tries one minion at a time. */
  allowedIn(group: string, now: number): number {
    const trouble = this.troubleOf(group);
    if (!trouble) return Infinity;
    const isTrying = [...this.booting.values()].some(({ instance }) => groupOf(instance) === group);
    return Number(now >= trouble.retryAt && !isTrying);
  }
}
