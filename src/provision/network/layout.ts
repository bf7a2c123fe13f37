// How a cluster's node range is shared among subnets and masters. Nothing here does I/O.
import type { Subnet } from '../../aws/index.js';
import { type Cidr, cidrSize, formatCidr, numberToAddress, parseCidr } from '../../base/cidr.js';
import { sum } from '../../base/collections.js';
import { type ClusterSettings, masterCountOf, zonesOf } from '../../config/index.js';
import { HOLDS_TAG, slotOf } from '../../machines/index.js';
import type { ClusterRecord, Layout } from '../../records/schemas.js';
import type { Inventory } from '../survey/inventory.js';

// Half of such a range holds as many minions as a cluster can have.
export const ROOMY_PREFIX = 21;
/** A quarter of it is AWS's smallest subnet. */
export const SMALLEST_SLICED_PREFIX = 26;
// AWS keeps the first four addresses of a subnet.
const FIRST_HOST = 4;
// And the last.
const KEPT_BY_AWS = FIRST_HOST + 1;

/** A half and two quarters, so that a cluster of one zone can still be large. */
function slicesOf(nodeCidr: string): Cidr[] {
  const range = parseCidr(nodeCidr);
  const at = (share: number, bits: number): Cidr => ({
    first: range.first + cidrSize(range) * share,
    prefix: range.prefix + bits,
  });
  return [at(0, 1), at(1 / 2, 2), at(3 / 4, 2)];
}

/** Also while the zones are only a number. */
const zoneCountOf = (settings: ClusterSettings): number =>
  typeof settings.zones === 'number' ? settings.zones : zonesOf(settings).length;

/** A cluster keeps its layout with its node range. A small range is cut up only if several zones are asked for from the start. */
export function layoutFor(
  record: ClusterRecord | undefined,
  settings: ClusterSettings,
  subnets: readonly Subnet[],
): Layout | undefined {
  if (record?.settings.nodeCidr === settings.nodeCidr) return record.layout;
  const { nodeCidr, zones } = settings;
  const range = parseCidr(nodeCidr);
  const isSpread = (zones === undefined ? masterCountOf(settings) : zoneCountOf(settings)) > 1;
  const sliced =
    range.prefix <= (isSpread ? SMALLEST_SLICED_PREFIX : ROOMY_PREFIX) &&
    subnets.every(({ cidr }) => cidr !== nodeCidr);
  // Every node knows these from the start, so none has to be told of a later master.
  const addresses = (sliced ? slicesOf(nodeCidr) : [range]).map(({ first }) => numberToAddress(first + FIRST_HOST));
  return { sliced, addresses };
}

export interface Shape {
  readonly settings: ClusterSettings;
  readonly layout?: Layout | undefined;
}

export const subnetCountOf = ({ settings, layout }: Shape): number =>
  layout?.sliced ? Math.max(zoneCountOf(settings), masterCountOf(settings)) : 1;

export const missingSlotsOf = (shape: Shape, subnets: readonly Subnet[]): number[] =>
  [0, 1, 2].slice(0, subnetCountOf(shape)).filter((slot) => !subnets.some((subnet) => slotOf(subnet) === slot));

/** A slice's interface is made with its subnet, master or not, so that no minion gets its address. */
export const interfaceCountOf = (shape: Shape): number => Math.max(subnetCountOf(shape), masterCountOf(shape.settings));

/** The slices that have no zone yet. In a borrowed VPC, others would take them if no subnet held them. */
export const heldSlotsOf = (shape: Shape): number[] =>
  shape.settings.vpc && shape.layout?.sliced ? [0, 1, 2].slice(subnetCountOf(shape)) : [];

export const holderOf = ({ inventory }: { readonly inventory: Inventory }, slot: number): Subnet | undefined =>
  inventory.heldRanges.find(({ tags }) => tags[HOLDS_TAG] === String(slot));

export const isEmpty = ({ cidr, freeAddresses }: Subnet): boolean =>
  !cidr || freeAddresses >= cidrSize(parseCidr(cidr)) - KEPT_BY_AWS;

export const subnetSlotOf = ({ layout }: Shape, masterSlot: number): number => (layout?.sliced ? masterSlot : 0);

export function subnetFor({ settings, layout }: Shape, slot: number): { cidr: string; zone: string | undefined } {
  const slice = layout?.sliced ? slicesOf(settings.nodeCidr)[slot] : undefined;
  const zones = zonesOf(settings);
  return { cidr: slice ? formatCidr(slice) : settings.nodeCidr, zone: zones[slot % zones.length] };
}

const addressesIn = (shape: Shape, slot: number): number =>
  cidrSize(parseCidr(subnetFor(shape, slot).cidr)) - KEPT_BY_AWS;

/** How many minions its subnets hold. */
export const roomForMinions = (shape: Shape): number =>
  sum(missingSlotsOf(shape, []), (slot) => addressesIn(shape, slot)) - interfaceCountOf(shape);

/** How many more, in the subnets that there are and in those that are still to be made, each with a master's interface. */
export const freeAddressesOf = (shape: Shape, subnets: readonly Subnet[]): number =>
  sum(subnets, ({ freeAddresses }) => freeAddresses) +
  sum(missingSlotsOf(shape, subnets), (slot) => addressesIn(shape, slot) - 1);
