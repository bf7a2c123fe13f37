// An empty search does not prove absence. The records say what was asked for lately, and so what to wait for.
import { FAULT_PATIENCE_MS, type Resource } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { counted } from '../../base/text.js';
import { masterCountOf } from '../../config/index.js';
import { DOUBT_MS, isAnswered, isMaster, type Launch, slotOf, unlistedOf } from '../../machines/index.js';
import type { ClusterRecord, Records } from '../../records/schemas.js';
import { slotIn } from '../masters/slots.js';
import { heldSlotsOf, interfaceCountOf, subnetCountOf } from '../network/layout.js';
import type { Inventory } from './inventory.js';

// Creates this close together share one write of the record.
const STAMP_EVERY_MS = 5 * SECOND;

type Recent = Records['recent'];

/** What must be stored before a part of the network is asked for. */
export function stampsForCreate({ networkAt = -Infinity }: Recent, now: number, isRepeat: boolean): Partial<Recent> {
  if (isRepeat) return { networkAt: now, repeatedAt: now };
  return now - networkAt < STAMP_EVERY_MS ? {} : { networkAt: now };
}

export const mayHideTwin = ({ repeatedAt = -Infinity }: Recent, now: number): boolean => now < repeatedAt + DOUBT_MS;

/** Whether it has as many of each part as the record calls for. */
export function hasWholeNetwork(
  inventory: Inventory,
  record?: Pick<ClusterRecord, 'settings' | 'layout' | 'master'>,
): boolean {
  const { vpcs, subnets, heldRanges, gateways, routeTables, addresses, securityGroups, interfaces } = inventory;
  const fills = (found: readonly Resource[], count: number): boolean => new Set(found.map(slotOf)).size >= count;
  return (
    [routeTables, ...(record?.settings.vpc ? [] : [vpcs, gateways])].every(({ length }) => length > 0) &&
    // A cluster that has run does without a range that it has lost.
    heldRanges.length >= (record && !record.master ? heldSlotsOf(record).length : 0) &&
    securityGroups.length >= 2 &&
    fills(subnets, record ? subnetCountOf(record) : 1) &&
    fills(interfaces.filter(isMaster), record ? interfaceCountOf(record) : 1) &&
    fills(addresses, masterCountOf(record?.settings ?? {}))
  );
}

/**
 * How much to wait for: the instances that EC2 said it had `launched`; also the `network`; or `all`, also what a launch
 * that got no answer may have made. A command that launches repeats such a launch, and need not wait.
 */
export type Lag = 'launched' | 'network' | 'all';

/** A data disk outlasts its instance, so one that is missed would be left behind, or be taken for lost. */
function lacksNewDisk(inventory: Inventory, { launches, diskAt }: Recent, now: number, record: ClusterRecord): boolean {
  // A call that got no answer may have been the last of its retries.
  const isLate = (slot: number, at: number, hadAnswer: boolean): boolean =>
    now < at + DOUBT_MS + (hadAnswer ? 0 : FAULT_PATIENCE_MS) && !slotIn(inventory, slot).disk;
  const isListed = ({ token }: Launch): boolean => inventory.instances.some(({ clientToken }) => clientToken === token);
  const made = record.layout ? launches.filter(isListed) : [];
  return (
    isLate(0, diskAt ?? -Infinity, false) ||
    made.some((launch) => launch.slot !== undefined && isLate(launch.slot, launch.at, isAnswered(launch)))
  );
}

/** What the inventory may lack only because EC2's searches trail its changes. */
export function stillUnseen(
  inventory: Inventory,
  recent: Recent,
  now: number,
  lag: Lag = 'all',
  record?: ClusterRecord,
): string | undefined {
  // A cluster that has had a master has had a whole network, so a gap just after a repair is likely the search's.
  const awaitsNetwork = lag !== 'launched' || record?.master !== undefined;
  const isNetworkNew = now < (recent.networkAt ?? -Infinity) + DOUBT_MS;
  if (awaitsNetwork && isNetworkNew && !hasWholeNetwork(inventory, record)) return 'the network';
  if (lag !== 'launched' && mayHideTwin(recent, now)) return 'a spare';
  const unseen = unlistedOf({ ...recent, ...inventory, now }, (launch) => lag === 'all' || isAnswered(launch));
  if (unseen > 0) return counted(unseen, 'instance');
  return record && lacksNewDisk(inventory, recent, now, record) ? 'a data disk' : undefined;
}
