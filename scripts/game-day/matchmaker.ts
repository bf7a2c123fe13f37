import { randomBytes } from 'node:crypto';
import { pause, SECOND, systemClock } from '../../src/base/clock.js';
import { messageOf } from '../../src/base/errors.js';
import type { KubeApi } from '../../src/kube/index.js';
import { type AllocationStatus, GameServerAllocation } from '../../src/resources/allocation.js';
import { ANNOTATIONS, LABELS } from '../../src/resources/index.js';
import { FLEET, TICKET } from './fleet.js';
import { Match } from './match.js';
import type { Referee } from './referee.js';
import type { Wait } from './verdict.js';

export const TABLES = 4;
const LENGTH_MS = { least: 6 * SECOND, spread: 4 * SECOND };
// The others go back to Ready, which costs the machine no new pod.
const SHUT_DOWN_ONE_IN = 12;

/** Keeps a match going at each of its tables. It repeats a request, with the same id, until it is given a server. */
export class Matchmaker {
  readonly matches: Match[] = [];
  readonly waits: Wait[] = [];
  /** What the last request came to. */
  lastReply = 'no reply yet';
  private readonly prefix = randomBytes(2).toString('hex');
  private readonly tables = { open: 0, wanted: 0 };
  private readonly work = new Set<Promise<void>>();

  constructor(
    private readonly api: KubeApi,
    private readonly referee: Referee,
    /** Whether a game on this node shuts down after its match. */
    private readonly shutsDownOn: (node: string) => boolean,
    private readonly signal: AbortSignal,
  ) {}

  get isDone(): boolean {
    return this.work.size === 0;
  }

  async ended(): Promise<void> {
    await Promise.all(this.work);
  }

  /** If there are too many, the first to finish their matches close. */
  setTables(count: number): void {
    this.tables.wanted = count;
    while (this.tables.open < count) this.track(this.keepTable());
  }

  /** One more match, beside the tables. It goes on until it is let go. */
  addHeldMatch(): void {
    this.track(this.playTicket(true));
  }

  private track(work: Promise<void>): void {
    this.work.add(work);
    void work.finally(() => this.work.delete(work));
  }

  private async keepTable(): Promise<void> {
    const { tables, signal } = this;
    tables.open++;
    do await this.playTicket(false);
    while (tables.open <= tables.wanted && !signal.aborted);
    tables.open--;
  }

  private async playTicket(isHeld: boolean): Promise<void> {
    const number = this.waits.length + 1;
    const ticket = `${this.prefix}-${String(number).padStart(4, '0')}`;
    const allocation = await this.allocate(ticket);
    if (!allocation) return;
    const match = new Match(ticket, allocation, isHeld);
    this.matches.push(match);
    await match.play({
      lengthMs: LENGTH_MS.least + Math.random() * LENGTH_MS.spread,
      sequel: () => (number % SHUT_DOWN_ONE_IN === 0 || this.shutsDownOn(match.node) ? 'Shutdown' : 'Ready'),
      takenAway: () => this.referee.endingOf(ticket),
      signal: this.signal,
    });
  }

  private async allocate(ticket: string): Promise<AllocationStatus | undefined> {
    const request = {
      metadata: { namespace: FLEET.namespace, annotations: { [ANNOTATIONS.requestId]: ticket } },
      spec: {
        scheduling: 'Distributed' as const,
        selectors: [{ matchLabels: { [LABELS.fleet]: FLEET.name } }],
        metadata: { annotations: { [TICKET]: ticket } },
      },
    };
    const wait = { since: Date.now(), ms: 0, refused: 0, failed: 0 };
    this.waits.push(wait);
    for (; !this.signal.aborted; await pause(systemClock, SECOND)) {
      try {
        const { status } = await this.api.create(GameServerAllocation, request, { timeoutMs: 10 * SECOND });
        this.lastReply = status?.state ?? 'no status';
        if (status?.state === 'Allocated') return status;
        wait.refused++;
      } catch (error) {
        this.lastReply = messageOf(error);
        wait.failed++;
      } finally {
        wait.ms = Date.now() - wait.since;
      }
    }
    return undefined;
  }
}
