import type { Logger } from 'pino';
import { SECOND } from '../../base/clock.js';
import { KubeUpError, messageOf } from '../../base/errors.js';
import type { KubeObject } from '../../base/kube-object.js';
import { keyOf, type View } from '../../kube/index.js';
import type { Pod } from '../../resources/core/index.js';
import { HeldBackError } from '../api-gate.js';
import type { ClusterLink } from '../store/cluster-record.js';
import type { HandOff } from './hand-off.js';
import type { ListenInPod } from './pod-network.js';
import { type Notices, Session } from './session.js';

interface SessionsOptions extends Omit<ClusterLink, 'onError'> {
  readonly pods: View<Pod>;
  readonly handOff: HandOff;
  readonly revision: string;
  readonly listenInPod: ListenInPod;
  readonly log: Logger;
  readonly isNodeFinished: () => boolean;
}

// Below the time that the plugin gives one request.
const SERVER_SEEN_MS = 20 * SECOND;
const RECOVERY_RETRY_MS = 10 * SECOND;

/** The pods that this agent serves. */
export class Sessions {
  private readonly bySandbox = new Map<string, Promise<Session>>();
  /** Also has those whose pod has gone, until their last write is stored. */
  private readonly byKey = new Map<string, Set<Session>>();
  private readonly begun = new Map<string, Session>();
  private readonly failedAt = new Map<string, number>();
  private notices: Notices = {};

  constructor(private readonly options: SessionsOptions) {
    const sessionsOf = (object: KubeObject | undefined): Iterable<Session> =>
      (object && this.byKey.get(keyOf(object.metadata))) ?? [];
    options.servers.onChange((before, after) => {
      for (const session of sessionsOf(after ?? before)) session.record.observe(after);
    });
    options.pods.onChange((_before, after) => {
      for (const session of sessionsOf(after)) session.observePod(after);
    });
  }

  get isEmpty(): boolean {
    return this.bySandbox.size === 0 && this.byKey.size === 0;
  }

  /** Those whose sockets are ours, by sandbox. */
  get served(): ReadonlyMap<string, Session> {
    return this.begun;
  }

  /** Resolves when the game may start: its first call will be answered, with its address and ports. */
  async add(sandbox: string): Promise<void> {
    const { record, key } = await this.open(sandbox, { recovered: false });
    await record.until(() => true, SERVER_SEEN_MS);
    if (!record.versions) throw new KubeUpError(`The agent does not see the GameServer ${key} on this node yet.`);
  }

  async remove(sandbox: string): Promise<void> {
    const opening = this.bySandbox.get(sandbox);
    this.bySandbox.delete(sandbox);
    const session = await opening?.catch(() => undefined);
    if (!session) return;
    if (this.begun.get(sandbox) === session) this.begun.delete(sandbox);
    void this.finish(session);
  }

  /** Lets go of pods that have gone, and reopens those that we served before a crash or that `mayAdopt` gives us. */
  async sweep(mayAdopt: (claimant: string) => Promise<boolean>): Promise<void> {
    const { handOff, revision } = this.options;
    const served = [...this.bySandbox.keys()];
    const recorded = await handOff.sandboxes();
    for (const sandbox of served) if (!recorded.has(sandbox)) await this.remove(sandbox);
    for (const sandbox of this.failedAt.keys()) if (!recorded.has(sandbox)) this.failedAt.delete(sandbox);
    await handOff.removeStaleFiles();
    const recoveries = [...recorded].map(async (sandbox) => {
      if (this.bySandbox.has(sandbox)) return;
      // With no claim, the plugin is still asking for this pod.
      const claimant = await handOff.claimantOf(sandbox);
      if (claimant === revision || (claimant && (await mayAdopt(claimant)))) await this.recover(sandbox);
    });
    await Promise.all(recoveries);
  }

  notify(changes: Notices): void {
    if (Object.entries(changes).every(([key, value]) => key in this.notices && this.notices[key] === value)) return;
    this.notices = { ...this.notices, ...changes };
    for (const session of this.all()) session.notify(this.notices);
  }

  /** Gives our word for each ended server whose game holds no match. */
  finishIdle(): void {
    for (const session of this.all()) session.finishIfIdle();
  }

  /** Closes every socket, and gives the writes that are left this long. */
  async close(withinMs: number): Promise<void> {
    await Promise.allSettled(this.bySandbox.values());
    const sessions = this.all();
    const cancel = this.options.clock.after(withinMs, () => sessions.forEach(({ record }) => record.close()));
    await Promise.all(sessions.map((session) => this.finish(session)));
    cancel();
  }

  private all(): Session[] {
    return [...this.byKey.values()].flatMap((sessions) => [...sessions]);
  }

  private async recover(sandbox: string): Promise<void> {
    const { clock, log } = this.options;
    if (clock.now() < (this.failedAt.get(sandbox) ?? -Infinity) + RECOVERY_RETRY_MS) return;
    try {
      const { key } = await this.open(sandbox, { recovered: true });
      log.info({ server: key }, 'Reopened the SDK for a game whose agent had stopped');
    } catch (error) {
      this.failedAt.set(sandbox, clock.now());
      log.warn({ sandbox }, messageOf(error));
    }
  }

  private open(sandbox: string, how: { readonly recovered: boolean }): Promise<Session> {
    const known = this.bySandbox.get(sandbox);
    if (known) return known;
    const opening = this.start(sandbox, how);
    this.bySandbox.set(sandbox, opening);
    opening.catch(() => this.bySandbox.get(sandbox) === opening && this.bySandbox.delete(sandbox));
    return opening;
  }

  private async start(sandbox: string, how: { readonly recovered: boolean }): Promise<Session> {
    const { api, servers, pods, clock, handOff, revision, listenInPod, log, isNodeFinished } = this.options;
    const pod = await handOff.read(sandbox);
    if (!pod) throw new KubeUpError(`The CNI plugin has no record of the sandbox ${sandbox}.`);
    const onError = (error: unknown): void => {
      if (!(error instanceof HeldBackError)) log.warn({ server: keyOf(pod) }, `Cannot store: ${messageOf(error)}`);
    };
    const session = new Session(pod, { api, servers, clock, onError }, { ...how, isNodeFinished });
    this.byKey.set(session.key, (this.byKey.get(session.key) ?? new Set<Session>()).add(session));
    session.observePod(pods.get(session.key));
    session.notify(this.notices);
    try {
      // Only one agent can bind the ports, so that is what settles whose game it is.
      await listenInPod(pod, (protocol, listener) => session.sdk.serve(protocol, listener));
      await handOff.claim(sandbox, revision);
    } catch (error) {
      void this.finish(session);
      throw error;
    }
    session.begin();
    this.begun.set(sandbox, session);
    return session;
  }

  private async finish(session: Session): Promise<void> {
    session.end();
    await session.record.flushed();
    session.record.close();
    const sessions = this.byKey.get(session.key);
    if (sessions?.delete(session) && sessions.size === 0) this.byKey.delete(session.key);
  }
}
