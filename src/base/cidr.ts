import { isIPv4 } from 'node:net';

/** An IPv4 range, with its first address as a number. */
export interface Cidr {
  readonly first: number;
  readonly prefix: number;
}

function addressToNumber(address: string): number {
  if (!isIPv4(address)) throw new RangeError(`${JSON.stringify(address)} is not an IPv4 address`);
  return address.split('.').reduce((total, octet) => total * 256 + Number(octet), 0);
}

export function numberToAddress(value: number): string {
  return [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join('.');
}

/** Reads `10.0.0.0/16`. Host bits are cleared, as EC2 does; compare with `formatCidr` to refuse them. */
export function tryParseCidr(text: string): Cidr | undefined {
  const [, address = '', bits = ''] = /^([\d.]+)\/(\d|[12]\d|3[0-2])$/.exec(text) ?? [];
  if (!isIPv4(address)) return undefined;
  const prefix = Number(bits);
  const value = addressToNumber(address);
  return { first: value - (value % 2 ** (32 - prefix)), prefix };
}

export function parseCidr(text: string): Cidr {
  const cidr = tryParseCidr(text);
  if (!cidr) throw new RangeError(`${JSON.stringify(text)} is not an IPv4 range`);
  return cidr;
}

export const formatCidr = ({ first, prefix }: Cidr): string => `${numberToAddress(first)}/${prefix}`;

export const cidrSize = ({ prefix }: Cidr): number => 2 ** (32 - prefix);

export const cidrContains = (outer: Cidr, inner: Cidr): boolean =>
  inner.first >= outer.first && inner.first + cidrSize(inner) <= outer.first + cidrSize(outer);

export const cidrHasAddress = (range: Cidr, address: string): boolean =>
  cidrContains(range, { first: addressToNumber(address), prefix: 32 });

export const cidrsOverlap = (a: Cidr, b: Cidr): boolean => cidrContains(a, b) || cidrContains(b, a);

/** Host number n of the node range owns the n-th /24 of the pod range. The boot script does the same sum. */
export function podCidrOf(privateIp: string, ranges: { nodeCidr: string; podCidr: string }): string {
  const hostNumber = addressToNumber(privateIp) - parseCidr(ranges.nodeCidr).first;
  const pods = parseCidr(ranges.podCidr);
  const slice = { first: pods.first + hostNumber * 256, prefix: 24 };
  if (!cidrContains(pods, slice)) throw new RangeError(`${privateIp} has no pod range in ${ranges.podCidr}`);
  return formatCidr(slice);
}
