import { randomBytes } from 'node:crypto';
import { type Clock, pause, SECOND } from '../../base/clock.js';
import { TokenBucket } from '../../base/token-bucket.js';
import { delayAfter, isConflict, isInvalid, type KubeApi, type Ref, type WatchCache } from '../../kube/index.js';
import { AGENT_ANNOTATIONS } from '../../resources/agent.js';
import { GameServer } from '../../resources/index.js';
import { LIMITS } from '../limits.js';
import { withMetadata, withStatus } from '../sdk/edits.js';
import { ServerRecord, type ServerVersions } from '../sdk/record.js';
import { mergePatch } from './merge-patch.js';
import { changesState, rebase, withStateOf } from './rebase.js';

export interface ClusterLink {
  readonly api: KubeApi;
  readonly servers: WatchCache<GameServer>;
  readonly clock: Clock;
  readonly onError: (error: unknown) => void;
}

/** The pod has its server's name. */
interface PodIdentity extends Ref {
  readonly serverUid: string;
  readonly ips: readonly string[];
}

const RETRY = { firstMs: 50, longestMs: 2 * SECOND };
const CONFLICT_RETRY = { firstMs: 1, longestMs: 50 };
const CATCH_UP_MS = SECOND;
const REMEMBERED_WRITES = 8;

const stateIsUnstored = ({ stored, draft }: ServerVersions): boolean => changesState(stored, draft);

function withPodIps(server: GameServer, ips: readonly string[]): GameServer {
  const { addresses = [] } = server.status;
  if (ips.length === 0 || addresses.some(({ type }) => type === 'PodIP')) return server;
  return withStatus(server, { addresses: [...addresses, ...ips.map((address) => ({ type: 'PodIP', address }))] });
}

/** A GameServer in the cluster. Changes wait in one draft, so an outage of any length queues one object. */
export class ClusterRecord extends ServerRecord {
  /** Drafts sent on top of the stored version, by their mark. Each names that version, so at most one gets in. */
  private readonly sent = new Map<string, GameServer>();
  private readonly closed = new AbortController();
  private readonly pace: TokenBucket;
  private writing: Promise<void> | undefined;
  /** The stored version as it really is. Absent once the server has gone. */
  private cached: GameServer | undefined;

  constructor(
    private readonly pod: PodIdentity,
    private readonly link: ClusterLink,
  ) {
    super(link.clock);
    this.pace = new TokenBucket(link.clock, LIMITS.writes);
  }

  /** Takes each version that the cache shows under our name. */
  observe(server: GameServer | undefined): void {
    this.cached = server?.metadata.uid === this.pod.serverUid ? server : undefined;
    if (!this.cached) return;
    // The game sees its pod's address from the start, and that is stored with its first write instead of in one more.
    const stored = withPodIps(this.cached, this.pod.ips);
    const before = this.versions ?? { stored, draft: stored };
    const ourWrite = this.sent.get(stored.metadata.annotations?.[AGENT_ANNOTATIONS.lastWrite] ?? '');
    this.sent.clear();
    this.show({ stored, draft: rebase({ base: ourWrite ?? before.stored, draft: before.draft, stored }) });
    this.startWriting();
  }

  save(draft: GameServer): void {
    if (!this.versions || draft === this.versions.draft) return;
    this.show({ ...this.versions, draft });
    this.startWriting();
  }

  /** Serves the game from an earlier agent's copy, until the cache shows the server. */
  assume(versions: ServerVersions): void {
    if (!this.versions) this.show(versions);
  }

  /** Shows the game its own changes, which will never be stored. The next stored version ends that. */
  showDraft(): void {
    const { versions } = this;
    if (versions && versions.standIn !== versions.draft) this.show({ ...versions, standIn: versions.draft });
  }

  catchUp(): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.clock.after(CATCH_UP_MS, resolve);
      const finish = (): void => {
        cancel();
        resolve();
      };
      this.link.servers.refresh(this.pod).then(finish, finish);
    });
  }

  /** Resolves once nothing is left to store. */
  async flushed(): Promise<void> {
    while (this.writing) await this.writing;
  }

  close(): void {
    this.closed.abort();
  }

  private get unstored(): ServerVersions | undefined {
    const { versions } = this;
    const isOpen = this.cached && !this.closed.signal.aborted;
    return isOpen && versions && mergePatch(versions.stored, versions.draft) ? versions : undefined;
  }

  private startWriting(): void {
    if (this.writing || !this.unstored) return;
    this.writing = this.writeAll().finally(() => {
      this.writing = undefined;
      this.startWriting();
    });
  }

  private async writeAll(): Promise<void> {
    for (let failures = 0; this.unstored;) {
      try {
        // This also shows whether a write that got no reply was stored.
        if (failures > 0) await this.link.servers.refresh(this.pod);
        else await this.awaitTurn();
        await this.writeOnce();
        failures = 0;
      } catch (error) {
        if (!isConflict(error)) this.link.onError(error);
        if (isInvalid(error)) this.keepOnlyState();
        const delay = delayAfter(++failures, isConflict(error) ? CONFLICT_RETRY : RETRY);
        await pause(this.clock, delay, this.closed.signal).catch(() => undefined);
      }
    }
  }

  private async awaitTurn(): Promise<void> {
    const { delayMs } = this.pace;
    await this.until((versions) => delayMs === 0 || stateIsUnstored(versions), delayMs);
    if (this.versions && !stateIsUnstored(this.versions)) this.pace.spend(1);
  }

  private async writeOnce(): Promise<void> {
    const { cached: stored, unstored: { draft } = {} } = this;
    if (!stored || !draft) return;
    const mark = randomBytes(6).toString('base64url');
    for (const oldest of [...this.sent.keys()].slice(0, -REMEMBERED_WRITES)) this.sent.delete(oldest);
    this.sent.set(mark, draft);
    const changes = mergePatch(stored, withMetadata(draft, 'annotations', AGENT_ANNOTATIONS.lastWrite, mark));
    const { resourceVersion } = stored.metadata;
    const merge = { ...changes, metadata: { ...(changes?.metadata as object), resourceVersion } };
    const { api, servers } = this.link;
    await servers.track(() => api.patch(GameServer, this.pod, { merge }));
  }

  /** A change that the API server will never take must not hold up the game's state. */
  private keepOnlyState(): void {
    if (!this.versions) return;
    const { stored, draft } = this.versions;
    this.show({ stored, draft: withStateOf(stored, draft) });
  }
}
