import { type Clock, pause, SECOND } from '../../base/clock.js';
import { isConflict, isNotFound, isTransient, keyOf, type KubeApi, refOf, type WatchCache } from '../../kube/index.js';
import { ANNOTATIONS, GameServer } from '../../resources/index.js';
import { SERVER_WRITE } from '../writes.js';
import { nextStamp } from './actions.js';

const WRITE_TIMEOUT_MS = 4 * SECOND;
const MOST_SENDS = 3;
const RESEND_AFTER_MS = 100;

const annotated = (server: GameServer, annotations: Record<string, string>): GameServer => ({
  ...server,
  metadata: { ...server.metadata, annotations: { ...server.metadata.annotations, ...annotations } },
});

/** Stores allocations, and finds out what became of a write that got no answer. */
export class AllocationWriter {
  /** By server, the version that a write named which may have been stored, or may still be. */
  private readonly inDoubt = new Map<string, string | undefined>();

  constructor(
    private readonly api: KubeApi,
    private readonly servers: WatchCache<GameServer>,
    private readonly clock: Clock,
    private readonly random: () => number,
  ) {
    // Only a request with an id settles doubts, and a matchmaker may never send one.
    servers.onChange((before, after) => before && !after && this.inDoubt.delete(keyOf(before.metadata)));
  }

  /** Returns the stored server. If someone else changed it first, returns nothing, with the cache up to date. */
  async write(before: GameServer, after: GameServer): Promise<GameServer | undefined> {
    const ref = before.metadata;
    // The time does not tell our write from one that a game or another leader made in the same millisecond.
    const mark = this.newMark();
    const isOurs = ({ metadata, status }: GameServer): boolean =>
      status.state === 'Allocated' && metadata.annotations?.[ANNOTATIONS.allocationWrite] === mark;
    const stamp = nextStamp(before, this.clock.now());
    const stamped = annotated(after, { [ANNOTATIONS.lastAllocated]: stamp, [ANNOTATIONS.allocationWrite]: mark });
    // Every send names the same version, so at most one of them can be stored.
    for (let sends = 1; ; sends++) {
      try {
        return await this.replace(stamped);
      } catch (error) {
        if (isConflict(error) || isNotFound(error)) {
          const fresh = await this.servers.refresh(ref);
          return sends > 1 && fresh && isOurs(fresh) ? fresh : undefined;
        }
        if (!isTransient(error)) throw error;
        this.inDoubt.set(keyOf(ref), ref.resourceVersion);
        if (sends === MOST_SENDS) throw error;
        await pause(this.clock, RESEND_AFTER_MS);
      }
    }
  }

  /** Decides every write in doubt, so that a repeated request sees whether its first try was stored. */
  async settleDoubts(): Promise<void> {
    await Promise.all(Array.from(this.inDoubt, ([key, version]) => this.settle(key, version)));
  }

  private async settle(key: string, resourceVersion: string | undefined): Promise<void> {
    const ref = refOf(key);
    const fresh = await this.servers.refresh(ref);
    // The write may still be on its way. Once the version has moved on, it cannot be stored.
    if (fresh && fresh.metadata.resourceVersion === resourceVersion) {
      await this.replace(annotated(fresh, { [ANNOTATIONS.allocationWrite]: this.newMark() })).catch(
        (error: unknown) => {
          if (!isConflict(error) && !isNotFound(error)) throw error;
          return this.servers.refresh(ref);
        },
      );
    }
    if (this.inDoubt.get(key) === resourceVersion) this.inDoubt.delete(key);
  }

  private newMark(): string {
    return this.random().toString(36).slice(2);
  }

  /** Not a patch: this costs the API server less, and its verb puts it in a queue of its own. */
  private replace(server: GameServer): Promise<GameServer> {
    const options = { ...SERVER_WRITE, timeoutMs: WRITE_TIMEOUT_MS };
    return this.servers.track(() => this.api.replace(GameServer, server, options));
  }
}
