import { type Aws, diskPricePerGb, HOURS_PER_MONTH, instancePrice, PUBLIC_ADDRESS_PRICE } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { sum } from '../../base/collections.js';
import { hasScaler, masterCountOf, type NodeGroup, type Settings } from '../../config/index.js';
import type { Place, Plan } from '../../reports/types.js';
import { DATA_DISK_GB, MASTER_DISK_GB } from '../masters/slots.js';
import type { Session } from '../session.js';

const PRICES_WITHIN_MS = 10 * SECOND;

type Cost = Pick<Plan, 'usdPerHour' | 'usdPerHourAtMax'>;

export const MASTER_DISKS_GB = MASTER_DISK_GB + DATA_DISK_GB;

type MachineKind = Pick<NodeGroup, 'instanceTypes' | 'diskGb'>;

/** The on-demand price of each kind's first type, with its disks and public address. NaN where that is unknown. */
export function pricesOf(session: Session, kinds: readonly MachineKind[]): Promise<number[] | undefined> {
  const readPrices = async (aws: Aws): Promise<number[]> => {
    const perGb = (await diskPricePerGb(aws)) ?? NaN;
    const priceOf = async ({ instanceTypes: [type = ''], diskGb }: MachineKind): Promise<number> =>
      ((await instancePrice(aws, type)) ?? NaN) + diskGb * perGb + PUBLIC_ADDRESS_PRICE;
    return Promise.all(kinds.map(priceOf));
  };
  return session.aws.with({ patienceMs: 0 }).briefly(PRICES_WITHIN_MS, readPrices);
}

/** Null unless all the prices are known. */
export async function hourlyCost(session: Session, settings: Settings): Promise<Cost> {
  const count = masterCountOf(settings);
  const master = { instanceTypes: [settings.masterType], size: count, max: count, diskGb: MASTER_DISKS_GB };
  const kinds = [master, ...settings.groups].filter(({ size, max = size }) => max > 0);
  const isFree = session.place.target === 'local';
  const prices = isFree ? undefined : await pricesOf(session, kinds);
  const costOf = (counts: readonly number[]): number | null =>
    isFree ? 0 : Number(sum(counts.entries(), ([n, count]) => count * (prices?.[n] ?? NaN)).toFixed(4)) || null;
  return {
    usdPerHour: costOf(kinds.map(({ size }) => size)),
    ...(hasScaler(settings) && { usdPerHourAtMax: costOf(kinds.map(({ size, max = size }) => max)) }),
  };
}

export function describeCost({ target }: Place, { usdPerHour, usdPerHourAtMax }: Cost): string[] {
  if (target === 'local' || usdPerHour === 0) return [];
  if (usdPerHour === null) return ['The cost is unknown: the Price List API did not answer.'];
  const rate = (usd: number): string => `$${usd.toFixed(2)} an hour ($${Math.round(usd * HOURS_PER_MONTH)} a month)`;
  const range = usdPerHourAtMax ? ` at its min, and ${rate(usdPerHourAtMax)} at its max,` : '';
  return [`The cluster will cost about ${rate(usdPerHour)}${range} at on-demand prices, plus traffic.`];
}
