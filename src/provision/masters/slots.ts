// Each master has a slot: an interface, an Elastic IP and a data disk, which outlast its instance. Nothing here does I/O.
import { type Address, DATA_DEVICE, type Instance, isAlive, type Volume } from '../../aws/index.js';
import { masterCountOf, type Settings } from '../../config/index.js';
import { isMaster, type MasterBoot, slotOf } from '../../machines/index.js';
import type { Store } from '../../records/store.js';
import type { Inventory } from '../survey/inventory.js';

export const MASTER_DISK_GB = 30;
/** etcd refuses writes at 2 GB. This leaves room for its log and for a restore. */
export const DATA_DISK_GB = 10;

export interface Slot {
  readonly number: number;
  readonly instance: Instance | undefined;
  readonly address: Address | undefined;
  readonly disk: Volume | undefined;
}

export interface SlotFacts {
  readonly store: Pick<Store, 'cluster' | 'secrets'>;
  readonly inventory: Inventory;
  readonly boots: boolean;
}

/** The state `error` means that EBS has lost the data. */
export const isDataDisk = (volume: Volume): boolean =>
  isMaster(volume) &&
  !['deleting', 'deleted', 'error'].includes(volume.state) &&
  (volume.attachment ? volume.attachment.device === DATA_DEVICE : !volume.isFromSnapshot);

export function slotIn({ instances, addresses, volumes }: Inventory, number: number): Slot {
  const own = <T extends Instance | Address | Volume>(all: readonly T[]): T[] =>
    all.filter((one) => isMaster(one) && slotOf(one) === number);
  const disks = own(volumes).filter(isDataDisk);
  return {
    number,
    instance: own(instances).find(isAlive),
    address: own(addresses)[0],
    disk: disks.find(({ attachment }) => attachment) ?? disks[0],
  };
}

/** The masters' Elastic IPs that lead somewhere, by slot. */
export const attachedAddresses = (addresses: readonly Address[]): Address[] =>
  addresses.filter((found) => isMaster(found) && found.interfaceId).sort((a, b) => slotOf(a) - slotOf(b));

export const slotsIn = (inventory: Inventory, count: number): Slot[] =>
  Array.from({ length: count }, (_, number) => slotIn(inventory, number));

/** Until its CA is stored no minion can have joined, so a master that ends before that loses nothing. */
export const hasData = ({ store, boots }: Omit<SlotFacts, 'inventory'>): boolean =>
  (boots ? store.secrets?.clusterCaCert : store.cluster?.master) !== undefined;

/** A master of the first release keeps the data on its root disk, and its certificate lacks the balancers' name. */
export const hasFirstReleaseMaster = ({ store, inventory }: Omit<SlotFacts, 'boots'>): boolean =>
  store.cluster !== undefined && !store.cluster.layout && slotIn(inventory, 0).instance !== undefined;

/** Whether too few of etcd's members have a machine or a disk left for it ever to answer again. */
export function hasLostData(facts: SlotFacts): boolean {
  const { layout, restore } = facts.store.cluster ?? {};
  if (!hasData(facts) || (restore && restore.phase !== 'loaded')) return false;
  const members = layout?.members ?? 1;
  // Two members may sit in any two slots.
  return (
    slotsIn(facts.inventory, members > 1 ? 3 : 1).filter(({ instance, disk }) => instance ?? disk).length <= members / 2
  );
}

/** What a new master in this slot does if its disk holds no cluster. Only a cluster with no data is ever created. */
export function startOf(facts: SlotFacts & { readonly settings: Settings }, slot: number): MasterBoot['start'] {
  if (slot > 0) return 'join';
  if (!hasData(facts)) return 'create';
  if (facts.store.cluster?.restore?.phase === 'fenced') return 'restore';
  return masterCountOf(facts.settings) > 1 && facts.store.cluster?.layout ? 'join' : 'fail';
}

export const masterName = (slot: number, settings: Pick<Settings, 'masters'>): string =>
  masterCountOf(settings) > 1 ? `Master ${slot + 1}` : 'Master';
