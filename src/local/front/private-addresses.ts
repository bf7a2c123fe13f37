import { cidrSize, numberToAddress, parseCidr } from '../../base/cidr.js';
import { AwsError, type Caller, type Ec2, invalidValue } from './call.js';
import { where } from './query.js';
import { describe, INTERFACE } from './resource-kinds.js';
import { text, type Xml } from './xml.js';

const RESERVED_AT_START = 4;

interface Wanted {
  readonly least?: number;
  readonly most: number;
  readonly fixed?: string;
}

/** The lowest free addresses, so a dead instance's is the first to be used again. The emulator never frees one. */
export async function freePrivateAddresses(
  emulator: Ec2,
  caller: Caller,
  subnet: Xml,
  { least = 1, most, fixed }: Wanted,
): Promise<string[]> {
  const subnetId = text(subnet, 'subnetId');
  const range = parseCidr(text(subnet, 'cidrBlock'));
  const usable = Array.from({ length: cidrSize(range) - RESERVED_AT_START - 1 }, (_, n) =>
    numberToAddress(range.first + RESERVED_AT_START + n),
  );
  const holders = await describe(emulator, caller, INTERFACE, where('subnet-id', subnetId));
  const used = new Set(holders.map((holder) => text(holder, 'privateIpAddress')));
  if (fixed !== undefined) {
    if (!usable.includes(fixed)) throw invalidValue(`${fixed} is reserved, or not in ${subnetId}.`);
    if (used.has(fixed)) throw new AwsError('InvalidIPAddress.InUse', `Address ${fixed} is in use.`);
    return [fixed];
  }
  const free = usable.filter((address) => !used.has(address)).slice(0, most);
  if (free.length < least) {
    throw new AwsError('InsufficientFreeAddressesInSubnet', `There are not enough free addresses in ${subnetId}.`);
  }
  return free;
}
