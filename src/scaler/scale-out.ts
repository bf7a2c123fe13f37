// Finds room for all that lacks it: on the nodes that stay, then on idle ones, then on new ones. Nothing here does I/O.
import { sum } from '../base/collections.js';
import { type ScaledGroup, spareFor } from '../config/index.js';
import { headroomOf, type Tally, ZONE_LABEL } from '../machines/index.js';
import { type Bin, fill } from './bin.js';
import type { Load } from './demand.js';
import { newBin, type Outlook, type Pool, poolsOf } from './new-nodes.js';
import type { Workload } from './workloads.js';

export type Obstacle = 'limit' | 'capacity' | 'boots';

export interface Offer {
  readonly pool: Pool;
  readonly bin: Bin;
}

export interface GroupStart {
  readonly group: ScaledGroup;
  readonly count: Parameters<typeof headroomOf>[1];
  /** The loads of its serving minions. */
  readonly loads: readonly Load[];
  /** Its healthy idle minions, the best to take back first. Each is empty, as all that it holds counts as demand. */
  readonly idle: readonly Bin[];
  /** Of the minions that stay. */
  readonly tally: Tally;
  /** The zones that it takes last. */
  readonly suspect: ReadonlySet<string>;
  /** Whether EC2 has run out of it lately. */
  readonly avoids: (pool: Pool) => boolean;
  /** How many may launch, while boots keep failing. */
  readonly bootsAllowed: number;
}

/** How one group grows. */
export class Growth {
  readonly returning: Bin[] = [];
  /** One for each new minion. */
  readonly launches: Pool[] = [];
  /** What it grows for, such as `the fleet default/arena`. */
  readonly reasons = new Set<string>();
  /** What it has no room for, and in how many minions that would fit. */
  readonly unmet = new Map<Workload, { count: number; minions: number }>();
  obstacle: Obstacle | undefined;
  /** How many it adds only to reach its min. */
  padding = 0;
  private readonly idle: Bin[];
  private readonly tally: Map<string, number>;

  constructor(
    readonly start: GroupStart,
    private readonly outlook: Outlook,
  ) {
    this.idle = [...start.idle];
    this.tally = new Map(start.tally);
  }

  get size(): number {
    return this.start.count.staying + this.returning.length + this.launches.length;
  }

  /** An empty minion of each type in each zone that sells it: by the group's order of types, then the emptiest zone. */
  offers(closed = this.outlook.closed): Offer[] {
    const { group, suspect } = this.start;
    const pools = poolsOf(group, this.outlook.offerings).filter(({ zone }) => !closed.has(zone));
    pools.sort(
      (a, b) =>
        group.instanceTypes.indexOf(a.type) - group.instanceTypes.indexOf(b.type) ||
        Number(suspect.has(a.zone)) - Number(suspect.has(b.zone)) ||
        (this.tally.get(a.zone) ?? 0) - (this.tally.get(b.zone) ?? 0),
    );
    return pools.flatMap((pool) => {
      const bin = newBin(this.outlook, group, pool);
      return bin ? [{ pool, bin }] : [];
    });
  }

  /** The same, but each type is first offered in this zone. */
  offersNear(zone: string): Offer[] {
    const { group, suspect } = this.start;
    const rankOf = ({ pool }: Offer): number =>
      2 * group.instanceTypes.indexOf(pool.type) + Number(pool.zone !== zone || suspect.has(zone));
    return this.offers().sort((a, b) => rankOf(a) - rankOf(b));
  }

  /** How many more it may launch, if this many of those that stay are about to be replaced. */
  headroomFor(leaving: number): number {
    const { group, count } = this.start;
    const alive = count.alive + this.launches.length;
    return headroomOf(group, { alive, staying: this.size - leaving, replaced: count.replaced + leaving });
  }

  accept({ pool, bin }: Offer): Bin {
    this.launches.push(pool);
    this.countIn(bin);
    return bin;
  }

  takeBack(suits: (bin: Bin) => boolean): Bin | undefined {
    const found = this.size < this.start.group.max ? this.idle.findIndex(suits) : -1;
    const [bin] = found < 0 ? [] : this.idle.splice(found, 1);
    if (!bin) return undefined;
    this.returning.push(bin);
    this.countIn(bin);
    return bin;
  }

  /** Nothing, if no type suits or something stands in the way. */
  launch(suits: (bin: Bin) => boolean): Bin | undefined {
    const { avoids, bootsAllowed } = this.start;
    const suitable = this.offers().filter(({ bin }) => suits(bin));
    if (suitable.length === 0) return undefined;
    const offer = suitable.find(({ pool }) => !avoids(pool));
    if (this.headroomFor(0) === 0) this.obstacle = 'limit';
    else if (this.launches.length >= bootsAllowed) this.obstacle ??= 'boots';
    else if (!offer) this.obstacle ??= 'capacity';
    else return this.accept(offer);
    return undefined;
  }

  private countIn({ node }: Bin): void {
    const zone = node.metadata.labels?.[ZONE_LABEL] ?? '';
    this.tally.set(zone, (this.tally.get(zone) ?? 0) + 1);
  }
}

export interface ScaleOut {
  readonly growths: readonly Growth[];
  /** What no group that scales itself could ever take. */
  readonly unplaceable: readonly Workload[];
}

/** The hardest to place goes first. */
function byDifficulty(a: Workload, b: Workload): number {
  const isChoosy = ({ placement }: Workload): number => Number(Boolean(placement.nodeSelector ?? placement.terms));
  const more = (resource: string): number => (b.needs.get(resource) ?? 0) - (a.needs.get(resource) ?? 0);
  return isChoosy(b) - isChoosy(a) || more('cpu') || more('memory') || a.name.localeCompare(b.name);
}

/** Adds the new bins to `bins`. `missing` is how many of each workload are on none of those. */
export function scaleOut(
  bins: Bin[],
  missing: ReadonlyMap<Workload, number>,
  starts: readonly GroupStart[],
  outlook: Outlook,
): ScaleOut {
  const growths = starts.map((start) => new Growth(start, outlook));
  const unplaceable: Workload[] = [];

  const grow = (candidates: readonly Growth[], reason: string, suits: (bin: Bin) => boolean): Bin | undefined => {
    for (const way of ['takeBack', 'launch'] as const) {
      for (const growth of candidates) {
        const bin = growth[way](suits);
        if (!bin) continue;
        growth.reasons.add(reason);
        bins.push(bin);
        return bin;
      }
    }
    return undefined;
  };

  const place = (workload: Workload, count: number, candidates: readonly Growth[]): void => {
    const suits = (bin: Bin): boolean => bin.roomFor(workload) > 0;
    let left = fill(bins, workload, count);
    for (let bin; left > 0 && (bin = grow(candidates, workload.name, suits));) left = fill([bin], workload, left);
    if (left <= 0) return;
    for (const growth of candidates) {
      const offer = growth.offers().find(({ bin }) => suits(bin));
      if (offer) return void growth.unmet.set(workload, { count: left, minions: left / offer.bin.roomFor(workload) });
    }
    if (workload.group === undefined) unplaceable.push(workload);
  };

  const workloads = [...missing.keys()].sort(byDifficulty);
  for (const workload of workloads) place(workload, missing.get(workload) ?? 0, growths);
  for (const growth of growths) {
    const { min } = growth.start.group;
    for (const [spare, count] of spareRoomOf(growth, bins, workloads)) place(spare, count, [growth]);
    while (growth.size < min && grow([growth], `its min of ${min}`, () => true)) growth.padding++;
  }
  return { growths, unplaceable };
}

/** Room for more of the fleets that the group runs, in their proportions. With none, for those that it could run. */
function spareRoomOf(growth: Growth, bins: readonly Bin[], workloads: readonly Workload[]): [Workload, number][] {
  const { group, loads } = growth.start;
  if (group.spareServers === 0) return [];
  const tallies = [
    ...loads.map(({ counts }) => counts),
    ...bins.filter((bin) => bin.group === group.name).map(({ planned }) => planned),
  ];
  const offers = growth.offers();
  const fleets = workloads.filter((one) => one.isFleet && offers.some(({ bin }) => bin.roomFor(one) > 0));
  const counts = fleets.map((fleet) => sum(tallies, (tally) => tally.get(fleet) ?? 0));
  const servers = sum(counts, Number);
  const spare = spareFor(group, servers);
  let [share, given] = [0, 0];
  return fleets.map((fleet, n) => {
    share += servers > 0 ? (counts[n] ?? 0) / servers : 1 / fleets.length;
    const count = Math.round(spare * share) - given;
    given += count;
    return [{ ...fleet, name: 'spare room', group: group.name }, count];
  });
}
