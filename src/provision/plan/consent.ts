import { diskPricePerGb, HOURS_PER_MONTH, instancePrice, PUBLIC_ADDRESS_PRICE } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { sum } from '../../base/collections.js';
import { KubeUpError } from '../../base/errors.js';
import type { Confirm } from '../../base/progress.js';
import type { Settings } from '../../config/index.js';
import type { Place, Plan } from '../../reports/types.js';
import { MASTER_DISK_GB } from '../masters/instance.js';
import { describePlace, type Session } from '../session.js';

const PRICES_WITHIN_MS = 10 * SECOND;
const SIGNS = { create: '+', change: '~', delete: '-' } as const;

/** On-demand prices of each group's first type, with disks and public addresses. Null unless all are known. */
export async function hourlyCost(session: Session, { masterType, groups }: Settings): Promise<number | null> {
  if (session.place.target === 'local') return 0;
  const master = { instanceTypes: [masterType], size: 1, diskGb: MASTER_DISK_GB };
  const kinds = [master, ...groups].filter(({ size }) => size > 0);
  const total = await session.aws.with({ patienceMs: 0 }).briefly(PRICES_WITHIN_MS, async (aws) => {
    const perGb = (await diskPricePerGb(aws)) ?? NaN;
    const costs = kinds.map(async ({ instanceTypes: [type = ''], size, diskGb }) => {
      const machine = (await instancePrice(aws, type)) ?? NaN;
      return size * (machine + diskGb * perGb + PUBLIC_ADDRESS_PRICE);
    });
    return sum(await Promise.all(costs), Number);
  });
  return total ? Number(total.toFixed(4)) : null;
}

function describeCost({ target }: Place, usdPerHour: number | null): string[] {
  if (target === 'local' || usdPerHour === 0) return [];
  if (usdPerHour === null) return ['The cost is unknown: the Price List API did not answer.'];
  const monthly = Math.round(usdPerHour * HOURS_PER_MONTH);
  return [
    `The cluster will cost about $${usdPerHour.toFixed(2)} an hour ($${monthly} a month) at on-demand prices, plus traffic.`,
  ];
}

/** The plan for people, a line each. */
export function describePlan(place: Place, { changes, usdPerHour }: Plan): string[] {
  if (changes.length === 0) return [`Nothing to change in ${describePlace(place)}.`];
  return [
    `Plan for ${describePlace(place)}:`,
    ...changes.map(({ action, what }) => `  ${SIGNS[action]} ${what}`),
    ...describeCost(place, usdPerHour),
    ...(place.target === 'emulator'
      ? ['This is an emulator: it keeps records, nothing boots, and nothing is billed.']
      : []),
  ];
}

/** Asks once, and again only if the cluster has changed since, so that the plan or a warning is new. */
export class Consent {
  private readonly agreed = new Set<string>();

  constructor(
    private readonly place: Place,
    private readonly confirm: Confirm,
    private readonly prompt = 'Go ahead?',
  ) {}

  async require(plan: Plan, warnings: readonly string[] = []): Promise<void> {
    const points = [...plan.changes.map(({ action, what }) => `${action} ${what}`), ...warnings];
    if (points.every((point) => this.agreed.has(point))) return;
    const lines = [...describePlan(this.place, plan), ...warnings];
    if (!(await this.confirm({ lines, prompt: this.prompt }))) throw new DeclinedError('Nothing was changed.');
    for (const point of points) this.agreed.add(point);
  }
}

export class DeclinedError extends KubeUpError {}
