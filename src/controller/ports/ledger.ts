import type { PortRange } from '../../base/port-range.js';
import type { Node } from '../../resources/core/index.js';
import { canUse, type Placement } from './placement.js';
import { portOf, type Slot, SlotCounts, slotOf } from './slots.js';

/** One number out of a range. A Static port is a range of one. */
export interface Need {
  readonly range: PortRange;
  readonly protocols: readonly ('TCP' | 'UDP')[];
}

/** Slots that are in use on a node, or promised to a pod that has no node yet. */
export type Holding = { readonly slots: readonly Slot[] } & (
  { readonly node: string } | { readonly placement: Placement }
);

export type Shortage = 'NoUsableNode' | 'NoFreePort';

/** The nodes that one placement can use, with their slots summed so that a pick need not visit them. */
class Pool {
  readonly nodes = new Set<string>();
  /** On how many of the nodes each slot is in use. */
  readonly taken = new SlotCounts();
  readonly promised = new SlotCounts();
  /** The pools that share a node with this one, itself included. Worked out again after a node comes or goes. */
  rivals: Pool[] | undefined;

  constructor(readonly placement: Placement) {}
}

const POOLS_KEPT = 64;
const NOTHING = new SlotCounts();

/** Which host ports are in use on which node. It is plain memory, rebuilt from the cluster at each start. */
export class PortLedger {
  private readonly nodes = new Map<string, Node>();
  private readonly used = new Map<string, SlotCounts>();
  private readonly pools = new Map<string, Pool>();
  private readonly holdings = new Map<string, Holding>();
  /** Where the search of each range goes on, so that a number just freed rests for as long as it can. */
  private readonly cursors = new WeakMap<PortRange, number>();

  constructor(private readonly reserved: readonly PortRange[] = []) {}

  /** Returns whether any placement gained or lost the node. */
  setNode(name: string, node: Node | undefined): boolean {
    if (node) this.nodes.set(name, node);
    else this.nodes.delete(name);
    const changed = [...this.pools.values()].filter((pool) => this.sortNode(pool, name, node));
    if (changed.length > 0) this.forgetRivals();
    return changed.length > 0;
  }

  /** Replaces what a holder has. Returns whether it gave up or moved anything. */
  hold(holder: string, holding: Holding | undefined): boolean {
    const before = this.holdings.get(holder);
    const after = holding?.slots.length ? holding : undefined;
    if (JSON.stringify(before) === JSON.stringify(after)) return false;
    if (before) this.book(before, -1);
    if (after) this.book(after, 1);
    if (after) this.holdings.set(holder, after);
    else this.holdings.delete(holder);
    return before !== undefined;
  }

  /** A number for each need, all free together on some usable node beyond what is promised. It holds nothing. */
  pick(needs: readonly Need[], placement: Placement): number[] | Shortage {
    const pool = this.poolFor(placement);
    if (pool.nodes.size === 0) return 'NoUsableNode';
    const anywhere = this.choose(needs, pool, NOTHING);
    if (!anywhere) return 'NoFreePort';
    const slots = needs.flatMap(({ protocols }, n) => protocols.map((protocol) => slotOf(anywhere[n] ?? 0, protocol)));
    if (slots.length <= 1 || this.fitsSomewhere(slots, placement)) return anywhere;
    for (const node of pool.nodes) {
      const there = this.choose(needs, pool, this.usedOn(node));
      if (there) return there;
    }
    return 'NoFreePort';
  }

  fitsSomewhere(slots: readonly Slot[], placement: Placement): boolean {
    for (const node of this.poolFor(placement).nodes) {
      const used = this.usedOn(node);
      if (slots.every((slot) => used.get(slot) === 0)) return true;
    }
    return false;
  }

  /** How many numbers of the range this node has free under both protocols. */
  freeOn(node: string, { min, max }: PortRange): number {
    const used = new Set(Array.from(this.usedOn(node).slots(), portOf));
    let free = 0;
    for (let port = min; port <= max; port++) if (!used.has(port) && !this.isReserved(port)) free++;
    return free;
  }

  isReserved(port: number): boolean {
    return this.reserved.some(({ min, max }) => min <= port && port <= max);
  }

  private choose(needs: readonly Need[], pool: Pool, barred: SlotCounts): number[] | undefined {
    const promising = this.rivalsOf(pool).filter(({ promised }) => !promised.isEmpty);
    const chosen = new Set<Slot>();
    const loadOf = (slot: Slot): number =>
      barred.get(slot) > 0 || chosen.has(slot)
        ? Infinity
        : promising.reduce((load, { promised }) => load + promised.get(slot), pool.taken.get(slot));
    const numbers: number[] = [];
    // The narrowest range first, so that a wide one does not take its only number.
    for (const [n, need] of [...needs.entries()].sort(([, a], [, b]) => sizeOf(a.range) - sizeOf(b.range))) {
      const port = this.leastUsed(need, loadOf, pool.nodes.size);
      if (port === undefined) return undefined;
      numbers[n] = port;
      for (const protocol of need.protocols) chosen.add(slotOf(port, protocol));
    }
    return numbers;
  }

  private leastUsed({ range, protocols }: Need, loadOf: (slot: Slot) => number, limit: number): number | undefined {
    const size = sizeOf(range);
    const start = this.cursors.get(range) ?? 0;
    let best: number | undefined;
    for (let step = 0, least = limit; step < size && least > 0; step++) {
      const port = range.min + ((start + step) % size);
      let load = 0;
      for (const protocol of protocols) load = Math.max(load, loadOf(slotOf(port, protocol)));
      if (load < least && !this.isReserved(port)) [best, least] = [port, load];
    }
    if (best !== undefined) this.cursors.set(range, best - range.min + 1);
    return best;
  }

  private book(holding: Holding, change: 1 | -1): void {
    if ('placement' in holding) {
      const { promised } = this.poolFor(holding.placement);
      for (const slot of holding.slots) promised.add(slot, change);
      return;
    }
    const used = this.used.get(holding.node) ?? new SlotCounts();
    const flipped = holding.slots.filter((slot) => used.add(slot, change));
    if (used.isEmpty) this.used.delete(holding.node);
    else this.used.set(holding.node, used);
    for (const pool of this.pools.values()) {
      if (pool.nodes.has(holding.node)) for (const slot of flipped) pool.taken.add(slot, change);
    }
  }

  private usedOn(node: string): SlotCounts {
    return this.used.get(node) ?? NOTHING;
  }

  /** Puts the node into the pool or takes it out, and returns whether that changed anything. */
  private sortNode(pool: Pool, name: string, node: Node | undefined): boolean {
    const usable = node !== undefined && canUse(pool.placement, node);
    if (usable === pool.nodes.has(name)) return false;
    if (usable) pool.nodes.add(name);
    else pool.nodes.delete(name);
    for (const slot of this.usedOn(name).slots()) pool.taken.add(slot, usable ? 1 : -1);
    return true;
  }

  private poolFor(placement: Placement): Pool {
    const key = JSON.stringify(placement);
    const known = this.pools.get(key);
    if (known) return known;
    const idle = [...this.pools].filter(([, { promised }]) => promised.isEmpty);
    for (const [oldKey] of idle.slice(0, -POOLS_KEPT)) this.pools.delete(oldKey);
    const pool = new Pool(placement);
    for (const [name, node] of this.nodes) this.sortNode(pool, name, node);
    this.pools.set(key, pool);
    this.forgetRivals();
    return pool;
  }

  private rivalsOf(pool: Pool): Pool[] {
    const overlaps = (other: Pool): boolean => [...other.nodes].some((node) => pool.nodes.has(node));
    return (pool.rivals ??= [...this.pools.values()].filter(overlaps));
  }

  private forgetRivals(): void {
    for (const pool of this.pools.values()) pool.rivals = undefined;
  }
}

const sizeOf = ({ min, max }: PortRange): number => max - min + 1;
