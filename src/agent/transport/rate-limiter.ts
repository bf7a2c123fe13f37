import { Code, ConnectError } from '@connectrpc/connect';
import { type Clock, pause, SECOND } from '../../base/clock.js';
import { TokenBucket } from '../../base/token-bucket.js';
import { LIMITS } from '../limits.js';

const LONGEST_WAIT_MS = 2 * SECOND;
// A refusal that came at once would let a flood go round as fast as we can answer.
const REFUSAL_DELAY_MS = SECOND;
const FRAME_SPACING_MS = 250;

/** Holds one game to its share of the agent. A game that calls too fast is slowed, and one that floods is refused. */
export class RateLimiter {
  private readonly calls: TokenBucket;
  private readonly pings: TokenBucket;
  private openCalls = 0;
  private healthStreams = 0;
  private chargedBytes = 0;

  /** `bytesSoFar` is all the game's traffic, in and out. */
  constructor(
    private readonly clock: Clock,
    private readonly bytesSoFar: () => number,
  ) {
    this.calls = new TokenBucket(clock, LIMITS.calls);
    this.pings = new TokenBucket(clock, LIMITS.pings);
  }

  get isOverrun(): boolean {
    return this.openCalls >= LIMITS.openCallsAndRefusals;
  }

  /** Resolves when it is the call's turn. It counts as open until the signal aborts. */
  async enter(ended: AbortSignal): Promise<void> {
    this.openCalls++;
    ended.addEventListener('abort', () => this.openCalls--, { once: true });
    const bytes = this.bytesSoFar();
    this.charge(Math.max(0, bytes - this.chargedBytes) / LIMITS.bytesPerCall);
    this.chargedBytes = bytes;
    if (this.openCalls > LIMITS.openCalls || this.calls.delayMs > LONGEST_WAIT_MS) {
      await pause(this.clock, REFUSAL_DELAY_MS, ended);
      throw new ConnectError('too many SDK calls at once: slow down', Code.ResourceExhausted);
    }
    this.calls.spend(1);
    await this.waitOut(this.calls, ended);
  }

  /** As `enter`, but a game's own burst of calls does not keep its pings out. */
  async enterHealthStream(ended: AbortSignal): Promise<void> {
    if (this.healthStreams >= LIMITS.healthStreams) return this.enter(ended);
    this.healthStreams++;
    ended.addEventListener('abort', () => this.healthStreams--, { once: true });
    await this.afterPing(ended);
  }

  /** Later calls pay for it. The debt is capped, so that a game that calms down is soon served again. */
  charge(calls: number): void {
    const roomMs = 2 * LONGEST_WAIT_MS - this.calls.delayMs;
    this.calls.spend(Math.min(calls, Math.max(0, roomMs / SECOND) * LIMITS.calls.perSecond));
  }

  /** Resolves when the next message of a health stream may be read. */
  async afterPing(ended: AbortSignal): Promise<void> {
    this.pings.spend(1);
    await this.waitOut(this.pings, ended);
  }

  /** A watcher has nothing to tell us over its WebSocket, so that is read slowly. */
  afterFrame(resume: () => void): void {
    this.clock.after(FRAME_SPACING_MS, resume);
  }

  private async waitOut({ delayMs }: TokenBucket, signal: AbortSignal): Promise<void> {
    if (delayMs > 0) await pause(this.clock, delayMs, signal);
  }
}
