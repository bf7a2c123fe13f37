import { MINUTE, SECOND } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { ifPresent, isAlreadyExists, isTransient, keyOf, type WatchCache, type WorkQueue } from '../../kube/index.js';
import type { Pod } from '../../resources/core/index.js';
import { EndedServer, GameServer, ownerOf } from '../../resources/index.js';
import { cacheOf, type ControllerDependencies, queueOf } from '../context.js';
import { runTogether, type Task } from '../term.js';
import { OWN_WRITE } from '../writes.js';
import { expiryOf, surplusOf } from './bounds.js';
import { exitOf, recordName, statusOf } from './describe.js';

const WRITERS = 2;
const PRUNE_AFTER_MS = 2 * SECOND;
// With the rate of new records, this bounds what waits in memory while writes fail.
const GIVE_UP_AFTER_MS = 5 * MINUTE;

interface Draft {
  readonly record: EndedServer;
  readonly since: number;
  readonly hasLog: boolean;
}

/** The logs are most of the records, and only people read them. */
const withoutLog = ({ metadata, spec }: EndedServer): EndedServer => ({ metadata, spec: { ...spec, log: undefined } });

/** Stores the records, adds the exit codes that come later, and keeps the records within their bounds. */
export class Records {
  private readonly stored: WatchCache<EndedServer>;
  private readonly drafts = new Map<string, Draft>();
  private readonly lateExitCodes = new Map<string, number>();
  private readonly writes: WorkQueue;
  private readonly pruning: WorkQueue;

  constructor(private readonly context: ControllerDependencies) {
    this.stored = cacheOf(context, EndedServer, { trim: withoutLog });
    this.writes = queueOf(context, 'ended', WRITERS, (key) => this.write(key));
    this.pruning = queueOf(context, 'ended-pruning', 1, () => this.prune());
    this.stored.onChange((before) => !before && this.pruning.addAfter('all', PRUNE_AFTER_MS));
  }

  run(signal: AbortSignal): Promise<unknown> {
    const prune: Task = (term) => this.stored.synced(term).then(() => this.pruning.run(term));
    return runTogether([(term) => this.stored.run(term), (term) => this.writes.run(term), prune], signal);
  }

  has({ metadata }: EndedServer): boolean {
    return this.find(keyOf(metadata)) !== undefined;
  }

  /** Stores the record once its facts are complete. */
  add(record: EndedServer, complete: Promise<EndedServer['spec']>): void {
    const [key, since] = [keyOf(record.metadata), this.context.clock.now()];
    this.drafts.set(key, { record, since, hasLog: false });
    void complete.then((spec) => {
      this.drafts.set(key, { record: { ...record, spec }, since, hasLog: true });
      this.writes.add(key);
    });
  }

  /** A game that hung or called Shutdown exits only after its server has ended. */
  noteExit(pod: Pod): void {
    const server = ownerOf(pod, GameServer.kind);
    if (!server) return;
    const key = keyOf({ namespace: pod.metadata.namespace, name: recordName(server.name, server.uid) });
    const facts = this.find(key)?.spec;
    const exit = facts && facts.exitCode === undefined ? exitOf(statusOf(pod, facts.container)) : undefined;
    if (!exit) return;
    this.lateExitCodes.set(key, exit.exitCode);
    this.writes.add(key);
  }

  private find(key: string): EndedServer | undefined {
    return this.drafts.get(key)?.record ?? this.stored.get(key);
  }

  private async write(key: string): Promise<void> {
    const { api } = this.context;
    const draft = this.drafts.get(key);
    if (draft && !draft.hasLog) return;
    if (draft) await this.create(key, draft);
    const [record, exitCode] = [this.stored.get(key), this.lateExitCodes.get(key)];
    if (record && exitCode !== undefined && record.spec.exitCode === undefined) {
      const merge = { spec: { exitCode } };
      await ifPresent(this.stored.track(() => api.patch(EndedServer, record.metadata, { merge }, OWN_WRITE)));
    }
    if (exitCode !== undefined) this.lateExitCodes.delete(key);
  }

  private async create(key: string, { record, since }: Draft): Promise<void> {
    const { api, clock, log } = this.context;
    const spec = { ...record.spec, exitCode: record.spec.exitCode ?? this.lateExitCodes.get(key) };
    try {
      await this.stored.track(() => api.create(EndedServer, { ...record, spec }, OWN_WRITE));
    } catch (error) {
      if (isTransient(error) && clock.now() - since < GIVE_UP_AFTER_MS) throw error;
      // A namespace that is being deleted takes no new object.
      if (!isAlreadyExists(error)) log.info({ key }, `An ended server is not remembered: ${messageOf(error)}`);
    }
    this.drafts.delete(key);
  }

  private async prune(): Promise<number | undefined> {
    const { api, clock } = this.context;
    for (const record of surplusOf([...this.stored.values()], clock.now())) {
      // The term is over.
      if (!this.stored.hasSynced) break;
      await this.stored.trackDelete(record, () => api.delete(EndedServer, record.metadata));
    }
    const next = Math.min(...Array.from(this.stored.values(), expiryOf));
    return next === Infinity ? undefined : Math.max(PRUNE_AFTER_MS, next - clock.now());
  }
}
