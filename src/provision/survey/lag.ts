// An empty search does not prove absence. The records say what was asked for lately, and so what to wait for.
import { CONSISTENCY_PATIENCE_MS, FAULT_PATIENCE_MS } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { groupBy } from '../../base/collections.js';
import { counted } from '../../base/text.js';
import type { Launch, Records } from '../store/records.js';
import { isMaster } from '../tags.js';
import type { Inventory } from './inventory.js';

/** How long a search gets to show what a command may or may not have made before it stopped. */
export const DOUBT_MS = 45 * SECOND;
// Creates this close together share one write of the record.
const STAMP_EVERY_MS = 5 * SECOND;

type Recent = Records['recent'];

/** What must be stored before a part of the network is asked for. */
export function stampsForCreate({ networkAt = -Infinity }: Recent, now: number, isRepeat: boolean): Partial<Recent> {
  if (isRepeat) return { networkAt: now, repeatedAt: now };
  return now - networkAt < STAMP_EVERY_MS ? {} : { networkAt: now };
}

export const mayHideTwin = ({ repeatedAt = -Infinity }: Recent, now: number): boolean => now < repeatedAt + DOUBT_MS;

export const isRecent = ({ at }: Launch, now: number): boolean => now < at + CONSISTENCY_PATIENCE_MS;

export function hasWholeNetwork(inventory: Inventory): boolean {
  const { vpcs, subnets, gateways, routeTables, addresses, securityGroups, interfaces } = inventory;
  const single = [vpcs, subnets, gateways, routeTables, addresses, interfaces.filter(isMaster)];
  return single.every(({ length }) => length > 0) && securityGroups.length >= 2;
}

/** What the inventory may lack only because EC2's searches trail its changes. */
export function stillUnseen(inventory: Inventory, recent: Recent, now: number): string | undefined {
  if (now < (recent.networkAt ?? -Infinity) + DOUBT_MS && !hasWholeNetwork(inventory)) return 'the network';
  if (mayHideTwin(recent, now)) return 'a spare';
  const byToken = groupBy(inventory.instances, ({ clientToken }) => clientToken);
  for (const launch of recent.launches) {
    const unseen = (launch.launched ?? launch.count) - (byToken.get(launch.token)?.length ?? 0);
    // The call that launched them may have been the last of its retries.
    const isDue =
      launch.launched === undefined ? now < launch.at + FAULT_PATIENCE_MS + DOUBT_MS : isRecent(launch, now);
    if (unseen > 0 && isDue) return counted(unseen, 'instance');
  }
  return undefined;
}
