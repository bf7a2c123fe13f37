import { type Clock, SECOND } from './clock.js';

export interface Rate {
  readonly perSecond: number;
  readonly burst: number;
}

/** A token bucket that may go into debt, and says how long the debt takes to pay. */
export class TokenBucket {
  private tokens: number;
  private filledAt: number;

  constructor(
    private readonly clock: Clock,
    private readonly rate: Rate,
  ) {
    this.tokens = rate.burst;
    this.filledAt = clock.now();
  }

  get delayMs(): number {
    this.fill();
    return Math.max(0, (-this.tokens / this.rate.perSecond) * SECOND);
  }

  get available(): number {
    this.fill();
    return this.tokens;
  }

  get isFull(): boolean {
    return this.available >= this.rate.burst;
  }

  spend(tokens: number): void {
    this.fill();
    this.tokens -= tokens;
  }

  private fill(): void {
    const now = this.clock.now();
    const earned = (Math.max(0, now - this.filledAt) / SECOND) * this.rate.perSecond;
    this.tokens = Math.min(this.rate.burst, this.tokens + earned);
    this.filledAt = now;
  }
}
