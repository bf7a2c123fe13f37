// What the scaler knows of AWS. Three calls refresh it, and they are made only as often as the answer may change.
import { isDeepStrictEqual } from 'node:util';
import { CLOCK_SKEW_MS, CONSISTENCY_PATIENCE_MS, findRouteTables, type Instance, isAlive } from '../aws/index.js';
import { HOUR, SECOND } from '../base/clock.js';
import { KubeUpError } from '../base/errors.js';
import { resolveSettings, type Settings } from '../config/index.js';
import type { ScalerSettings } from '../install/scaler.js';
import {
  byOwnClock,
  type ClusterState,
  isMaster,
  ownedBy,
  readInstances,
  type Seen,
  staleAmong,
} from '../machines/index.js';
import type { Holder } from '../records/holder.js';
import type { ClusterRecord } from '../records/schemas.js';
import { Store } from '../records/store.js';
import { type CatalogView, readCatalog } from './catalog.js';

const WHILE_CHANGING_MS = 2 * SECOND;
const WHILE_STEADY_MS = 20 * SECOND;
// A zone may come to sell a type, and Debian may withdraw an image.
const CATALOG_MS = 6 * HOUR;

/** The cluster has been removed, or is being. */
export class ClusterGoneError extends KubeUpError {}

export interface CloudView {
  readonly store: Store;
  readonly record: ClusterRecord;
  /** The same object, for as long as the stored settings stay the same. */
  readonly settings: Settings;
  readonly catalog: CatalogView;
  readonly routeTableId: string;
  readonly seen: Omit<Seen, 'cluster'>;
}

export class CloudWatch {
  /** The last that was read. */
  view: CloudView | undefined;
  private dueAt = 0;
  private catalogDueAt = 0;
  /** Those that the route table served when the catalog was read. */
  private subnets = '';

  constructor(private readonly identity: ScalerSettings) {}

  isDue(now: number): boolean {
    return now >= this.dueAt;
  }

  /** Something has happened that EC2 may explain. */
  hurry(): void {
    this.dueAt = Math.min(this.dueAt, (this.view?.seen.now ?? 0) + WHILE_CHANGING_MS);
  }

  doubtCatalog(): void {
    this.catalogDueAt = 0;
  }

  /** After a change. No search may show these instances yet. */
  expect(launched: readonly Instance[]): void {
    const { view } = this;
    if (view) this.view = { ...view, seen: { ...view.seen, instances: [...launched, ...view.seen.instances] } };
    this.dueAt = 0;
  }

  async look({ aws, clock }: Holder, nodes: ClusterState['nodes']): Promise<CloudView> {
    const { name, region, folder } = this.identity;
    const { view: before } = this;
    const now = clock.now();
    const known = before?.seen.instances ?? [];
    const [found, tables] = await Promise.all([readInstances(aws, name, known), findRouteTables(aws, ownedBy(name))]);
    // The records come last, so that they know of every launch that the search could have missed.
    const store = await Store.readWithoutSecrets(aws, name, folder);
    store.refuseDamage();
    // EC2 forgets an instance an hour after its end, which an outage can outlast.
    const isForgotten = (one: Instance): boolean =>
      known.includes(one) && now - one.launchedAt > CLOCK_SKEW_MS + CONSISTENCY_PATIENCE_MS;
    const instances = found.filter((instance) => !isForgotten(instance));
    const master = instances.filter(isAlive).find(isMaster);
    const record = store.cluster;
    if (!record || !master) throw new ClusterGoneError(`AWS lists no ${record ? 'master' : 'records'} of the cluster.`);
    const table = tables.find(({ vpcId, associations }) => vpcId === master.vpcId && associations.length > 0);
    if (!table)
      throw new KubeUpError("EC2 lists no route table for the cluster's subnet.", { remedy: 'Run `kube-up up`.' });

    const isSame = before && JSON.stringify(before.record.settings) === JSON.stringify(record.settings);
    const settings = isSame ? before.settings : resolveSettings({ name, region }, record.settings);
    const subnets = table.associations
      .map(({ subnetId }) => subnetId)
      .sort()
      .join();
    const hasSameImages = isDeepStrictEqual(before?.record.images, record.images);
    const hasCatalog = isSame && hasSameImages && now < this.catalogDueAt && subnets === this.subnets;
    // The first master's, whether or not it lives: a command must be able to repeat a launch exactly.
    const masterPrivateIp = record.layout?.addresses[0] ?? master.privateIp ?? '';
    const catalog = hasCatalog
      ? before.catalog
      : await readCatalog(aws, { settings, images: record.images }, table, masterPrivateIp);
    if (!hasCatalog) [this.catalogDueAt, this.subnets] = [now + CATALOG_MS, subnets];

    const launches = byOwnClock(store.recent.launches, before?.seen.launches ?? [], now);
    const staleNodes = await staleAmong(aws, nodes, instances);
    const isSteady = instances.every(({ state }) => state !== 'pending' && state !== 'stopping');
    this.dueAt = now + (isSteady ? WHILE_STEADY_MS : WHILE_CHANGING_MS);
    const seen = { now, boots: true, instances, routes: table.routes, launches, staleNodes };
    return (this.view = { store, record, settings, catalog, routeTableId: table.id, seen });
  }
}
