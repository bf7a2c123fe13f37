import { randomBytes } from 'node:crypto';
import { pause, SECOND, systemClock } from '../../src/base/clock.js';
import { messageOf } from '../../src/base/errors.js';
import type { KubeApi } from '../../src/kube/index.js';
import { type AllocationStatus, GameServerAllocation } from '../../src/resources/allocation.js';
import { ANNOTATIONS, LABELS } from '../../src/resources/index.js';
import { FLEET, TICKET } from './fleet.js';
import { Match } from './match.js';
import type { Referee } from './referee.js';

const TABLES = 4;
const LENGTH_MS = { least: 6 * SECOND, spread: 4 * SECOND };
// The others go back to Ready, which costs the machine no new pod.
const SHUT_DOWN_ONE_IN = 12;

/** Keeps a match going at each of its tables. It repeats a request, with the same id, until it is given a server. */
export class Matchmaker {
  readonly matches: Match[] = [];
  /** What the last request came to. */
  lastReply = 'no reply yet';
  /** The longest that a table has had to wait, since this was last set to 0. */
  longestWaitMs = 0;
  private readonly prefix = randomBytes(2).toString('hex');
  private tickets = 0;
  private isOpen = true;
  private busyTables = TABLES;

  constructor(
    private readonly api: KubeApi,
    private readonly referee: Referee,
    /** A match that ends on a crowded node shuts down, so that its replacement starts on an emptier one. */
    private readonly isCrowded: (node: string) => boolean,
    private readonly signal: AbortSignal,
  ) {}

  get isDone(): boolean {
    return this.busyTables === 0;
  }

  async run(): Promise<void> {
    await Promise.all(Array.from({ length: TABLES }, () => this.keepTable().finally(() => this.busyTables--)));
  }

  /** Takes no more tickets. Those that it has are still played. */
  close(): void {
    this.isOpen = false;
  }

  private async keepTable(): Promise<void> {
    const { signal } = this;
    while (this.isOpen) {
      const number = ++this.tickets;
      const ticket = `${this.prefix}-${String(number).padStart(4, '0')}`;
      const allocation = await this.allocate(ticket);
      if (!allocation) return;
      const match = new Match(ticket, allocation);
      this.matches.push(match);
      await match.play({
        lengthMs: LENGTH_MS.least + Math.random() * LENGTH_MS.spread,
        sequel: () => (number % SHUT_DOWN_ONE_IN === 0 || this.isCrowded(match.node) ? 'Shutdown' : 'Ready'),
        takenAway: () => this.referee.endingOf(ticket),
        signal,
      });
    }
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
    for (const start = Date.now(); !this.signal.aborted; await pause(systemClock, SECOND)) {
      try {
        const { status } = await this.api.create(GameServerAllocation, request, { timeoutMs: 10 * SECOND });
        this.lastReply = status?.state ?? 'no status';
        if (status?.state === 'Allocated') return status;
      } catch (error) {
        this.lastReply = messageOf(error);
      } finally {
        this.longestWaitMs = Math.max(this.longestWaitMs, Date.now() - start);
      }
    }
    return undefined;
  }
}
