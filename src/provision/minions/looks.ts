// One command's repeated looks at its machines. EC2 is asked only as often as its answer may have changed.
import { findRouteTables, type Instance } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { isForbidden, isTransient, type KubeApi } from '../../kube/index.js';
import * as machines from '../../machines/index.js';
import type { Store } from '../../records/store.js';
import { refuseDuringRestore } from '../restore/unfinished.js';
import type { Session } from '../session.js';

const WHILE_PENDING_MS = SECOND;
const OTHERWISE_MS = 5 * SECOND;

export class Looks {
  /** Absent until the master has answered once. */
  api: KubeApi | undefined;
  private watching: machines.Lister | undefined;
  private cloudDueAt = 0;

  constructor(
    /** The last that was seen. */
    public seen: machines.Seen,
    /** As last read. */
    public store: Store,
    private readonly routeTableId: string,
  ) {}

  /** After a change. No search may show these instances yet. */
  expect(launched: readonly Instance[]): void {
    this.seen = { ...this.seen, instances: [...launched, ...this.seen.instances] };
    this.cloudDueAt = 0;
  }

  /** Under the lock, whose records these are, nothing comes from a watch or an earlier look. */
  async take(session: Session, over: AbortSignal, underLock?: Store): Promise<machines.Seen> {
    const { aws, clock, place } = session;
    const cluster = await this.readCluster(session, underLock ? undefined : over);
    if (underLock || clock.now() >= this.cloudDueAt || (cluster && !this.seen.cluster)) {
      const startedAt = clock.now();
      // The records come last, so that they know of every launch that the search could have missed.
      const [instances, [table]] = await Promise.all([
        machines.readInstances(aws, place.name, this.seen.instances),
        findRouteTables(aws, { 'route-table-id': [this.routeTableId] }),
      ]);
      const store = underLock ?? (await this.store.reread(aws));
      // A restore has come between. To admit its master now would start the controller on the backup's servers.
      if (!this.store.cluster?.restore) refuseDuringRestore(store.cluster);
      this.store = store;
      const staleNodes = cluster ? await machines.staleAmong(aws, cluster.nodes, instances) : [];
      const launches = machines.byOwnClock(store.recent.launches, this.seen.launches, startedAt);
      this.seen = { ...this.seen, now: startedAt, instances, routes: table?.routes ?? [], launches, staleNodes };
      const isSteady = instances.every(({ state }) => state === 'running' || state === 'terminated');
      this.cloudDueAt = startedAt + (isSteady && cluster ? OTHERWISE_MS : WHILE_PENDING_MS);
    }
    return (this.seen = { ...this.seen, cluster });
  }

  private async readCluster({ clock, signal }: Session, watchUntil?: AbortSignal): Promise<machines.Seen['cluster']> {
    const { api } = this;
    if (!api) return undefined;
    const list = watchUntil
      ? (this.watching ??= machines.watchingLister(api, clock, watchUntil))
      : machines.freshLister(api, signal);
    return unlessAway(machines.readCluster(list));
  }
}

/** Nothing, if the API server is away or starting. That says nothing about the machines. */
export function unlessAway<T>(call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => {
    if (isTransient(error) || isForbidden(error)) return undefined;
    throw error;
  });
}
