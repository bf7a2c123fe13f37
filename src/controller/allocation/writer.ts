import { type Clock, pause, SECOND } from '../../base/clock.js';
import { isConflict, isNotFound, isTransient, keyOf, type KubeApi, refOf, type WatchCache } from '../../kube/index.js';
import { GameServer } from '../../resources/index.js';
import { SERVER_WRITE } from '../writes.js';
import { allocationPatch, lastAllocated, nextStamp } from './actions.js';

const WRITE_TIMEOUT_MS = 4 * SECOND;
const MOST_SENDS = 3;
const RESEND_AFTER_MS = 100;

/** Stores allocations, and finds out what became of a write that got no answer. */
export class AllocationWriter {
  /** Servers whose last write may or may not have been stored. */
  private readonly inDoubt = new Set<string>();

  constructor(
    private readonly api: KubeApi,
    private readonly servers: WatchCache<GameServer>,
    private readonly clock: Clock,
  ) {
    // Only a request with an id settles doubts, and a matchmaker may never send one.
    servers.onChange((before, after) => before && !after && this.inDoubt.delete(keyOf(before.metadata)));
  }

  /** Returns the stored server. If someone else changed it first, returns nothing, with the cache up to date. */
  async write(before: GameServer, after: GameServer): Promise<GameServer | undefined> {
    const ref = before.metadata;
    const stamp = nextStamp(before, this.clock.now());
    const merge = allocationPatch(before, after, stamp);
    // Every send names the same version, so at most one of them can be stored.
    for (let sends = 1; ; sends++) {
      try {
        return await this.servers.track(() =>
          this.api.patch(GameServer, ref, { merge }, { ...SERVER_WRITE, timeoutMs: WRITE_TIMEOUT_MS }),
        );
      } catch (error) {
        if (isConflict(error) || isNotFound(error)) {
          const fresh = await this.servers.refresh(ref);
          return sends > 1 && fresh?.status.state === 'Allocated' && lastAllocated(fresh) === stamp ? fresh : undefined;
        }
        if (!isTransient(error)) throw error;
        this.inDoubt.add(keyOf(ref));
        if (sends === MOST_SENDS) throw error;
        await pause(this.clock, RESEND_AFTER_MS);
      }
    }
  }

  /** Reads every server in doubt afresh, so that a repeated request sees whether its first try was stored. */
  async settleDoubts(): Promise<void> {
    const settle = async (key: string): Promise<void> => {
      await this.servers.refresh(refOf(key));
      this.inDoubt.delete(key);
    };
    await Promise.all([...this.inDoubt].map(settle));
  }
}
