import { type Cidr, cidrHasAddress, cidrSize, numberToAddress, parseCidr } from '../../base/cidr.js';
import { AwsError } from './call.js';

// The first two and the last belong to the local network itself.
const FIRST_HOST = 2;

/** Hands addresses out in turn, so that one which was given back is the last to be seen again. */
export class PublicAddresses {
  private readonly range: Cidr;
  private readonly taken = new Set<string>();
  private turn = 0;

  constructor(cidr: string) {
    this.range = parseCidr(cidr);
  }

  get free(): number {
    return this.size - this.taken.size;
  }

  private get size(): number {
    return cidrSize(this.range) - FIRST_HOST - 1;
  }

  covers(address: string): boolean {
    return address !== '' && cidrHasAddress(this.range, address);
  }

  take(): string {
    for (let tried = 0; tried < this.size; tried++) {
      const address = numberToAddress(this.range.first + FIRST_HOST + (this.turn++ % this.size));
      if (this.taken.has(address)) continue;
      this.taken.add(address);
      return address;
    }
    throw new AwsError('InsufficientAddressCapacity', 'The local network has no public address left.', 500);
  }

  /** For an Elastic IP that an earlier front left in the emulator. */
  markTaken(address: string): void {
    if (this.covers(address)) this.taken.add(address);
  }

  giveBack(address: string | undefined): void {
    if (address) this.taken.delete(address);
  }
}
