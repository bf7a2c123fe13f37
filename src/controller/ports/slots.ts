import { type GameServerPort, protocolsOf } from '../../resources/index.js';

/** A host port's number and protocol in one integer. A node has each slot once. */
export type Slot = number;

export const slotOf = (port: number, protocol: 'TCP' | 'UDP'): Slot => port * 2 + (protocol === 'TCP' ? 1 : 0);
export const portOf = (slot: Slot): number => slot >> 1;

export const usesHostPort = ({ portPolicy }: GameServerPort): boolean => portPolicy !== 'None';

export function slotsOfPorts(ports: readonly GameServerPort[] = []): Slot[] {
  return ports.filter(usesHostPort).flatMap((entry) => {
    const { hostPort } = entry;
    return hostPort ? protocolsOf(entry).map((protocol) => slotOf(hostPort, protocol)) : [];
  });
}

/** How many times each slot is counted. */
export class SlotCounts {
  private readonly counts = new Map<Slot, number>();

  get isEmpty(): boolean {
    return this.counts.size === 0;
  }

  get(slot: Slot): number {
    return this.counts.get(slot) ?? 0;
  }

  slots(): Iterable<Slot> {
    return this.counts.keys();
  }

  /** Returns whether the slot went from unused to used, or back. */
  add(slot: Slot, change: 1 | -1): boolean {
    const count = this.get(slot) + change;
    if (count > 0) this.counts.set(slot, count);
    else this.counts.delete(slot);
    return count === (change > 0 ? 1 : 0);
  }
}
