import { type Clock, MINUTE } from '../../base/clock.js';
import { isTransient } from '../../kube/index.js';
import type { GameServerPort } from '../../resources/index.js';
import type { Holding } from './ledger.js';

export interface Claim {
  /** The server's ports, with their numbers. */
  readonly ports: GameServerPort[] | undefined;
  /** Makes the write that stores them. */
  readonly store: (write: () => Promise<unknown>) => Promise<void>;
}

// The API server gives up on a request after this long.
const DOUBT_MS = MINUTE;

/**
 * Numbers that are picked and not yet seen on their server, by its key. A write that got no answer may have been
 * stored, or may still be, so its numbers stay taken and the next try sends the same ones.
 */
export class Claims {
  private readonly open = new Map<string, Claim>();
  /** For each claim in doubt, a way to cancel its end. */
  private readonly doubts = new Map<string, () => void>();

  constructor(
    private readonly clock: Clock,
    private readonly hold: (holder: string, holding: Holding | undefined) => void,
  ) {}

  get(key: string): Claim | undefined {
    return this.open.get(key);
  }

  add(key: string, ports: Claim['ports'], holding: Holding): Claim {
    const claim: Claim = { ports, store: (write) => this.store(key, write) };
    this.open.set(key, claim);
    this.hold(`claim ${key}`, holding);
    return claim;
  }

  release(key: string): void {
    if (!this.open.delete(key)) return;
    this.doubts.get(key)?.();
    this.doubts.delete(key);
    this.hold(`claim ${key}`, undefined);
  }

  releaseAll(): void {
    for (const key of this.open.keys()) this.release(key);
  }

  private async store(key: string, write: () => Promise<unknown>): Promise<void> {
    this.doubts.get(key)?.();
    try {
      await write();
      this.release(key);
    } catch (error) {
      if (!isTransient(error) && !this.doubts.has(key)) this.release(key);
      const expire = (): void => this.release(key);
      if (this.open.has(key)) this.doubts.set(key, this.clock.after(DOUBT_MS, expire));
      throw error;
    }
  }
}
