// What the account will not launch, as far as AWS tells beforehand. What it does not tell stops nothing.
import { tryLaunch, type VcpuQuota, vcpuQuotaOf, sizesOf, vcpuUse } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { sum } from '../../base/collections.js';
import { UsageError } from '../../base/errors.js';
import { architectureOf, DEFAULT_GROUP, masterCountOf, type Settings } from '../../config/index.js';
import { type Catalog, headcounts, type ImageChoice } from '../../machines/index.js';
import { hasData } from '../masters/slots.js';
import { notice, type Session } from '../session.js';
import { masterIn, mastersIn } from '../survey/inventory.js';
import type { Survey } from '../survey/survey.js';

const QUOTA_WITHIN_MS = 5 * SECOND;

export interface Outlook extends ImageChoice {
  readonly session: Session;
  readonly catalog: Catalog;
  readonly seen: Survey;
  /** The types that the cluster's zone sells, if they had to be asked for. */
  readonly sold: ReadonlySet<string> | undefined;
}

export const missingMasters = ({ inventory }: Survey, settings: Settings): number =>
  Math.max(0, masterCountOf(settings) - mastersIn(inventory).length);

/** Dry runs of the new instance types and of a new instance profile. */
export async function tryLaunches({ session, catalog, seen, settings, images, sold }: Outlook): Promise<void> {
  const { masterType, groups, instanceProfile } = settings;
  const isMaster = !masterIn(seen.inventory);
  // Until there is a master, EC2 has accepted none of what is stored.
  const proven = isMaster ? undefined : seen.store.cluster?.settings;
  const oldTypes = proven?.groups.flatMap(({ instanceTypes }) => instanceTypes) ?? [];
  const newTypes = groups
    .flatMap(({ instanceTypes }) => instanceTypes.find((type) => sold?.has(type)) ?? [])
    .filter((type) => !oldTypes.includes(type));
  const hasNewProfile = instanceProfile !== undefined && instanceProfile !== proven?.instanceProfile;
  // An emulator has no Free plan.
  const types =
    session.place.target === 'aws' ? [...(masterType === proven?.masterType ? [] : [masterType]), ...newTypes] : [];
  if (hasNewProfile && types.length === 0) types.push(groups[0]?.instanceTypes[0] ?? masterType);
  for (const type of types) {
    await catalog.once(`trial ${type} ${instanceProfile}`, async () =>
      tryLaunch(session.aws, {
        type,
        isMaster,
        image: await catalog.image({ settings, images }, architectureOf(type)),
        instanceProfile: hasNewProfile ? instanceProfile : undefined,
        subnetId: seen.inventory.subnets[0]?.id,
      }),
    );
  }
}

interface Demand {
  /** Absent for the master. */
  readonly group?: string;
  readonly count: number;
  readonly types: readonly string[];
  readonly spot: boolean;
}

/**
 * Refuses a new cluster that is too large for a vCPU quota. A live one is only warned: it is better off with the
 * minions that fit, and with its other repairs.
 */
export function checkVcpus(outlook: Outlook): Promise<void> {
  const { session, catalog, seen, settings, sold } = outlook;
  const isNew = !masterIn(seen.inventory) && !hasData({ ...seen, boots: session.boots });
  const demands: Demand[] = [
    { count: missingMasters(seen, settings), types: [settings.masterType], spot: false },
    ...headcounts(seen.machines, { settings }).map(({ group: { name, instanceTypes, spot }, launch }) => ({
      group: name,
      count: launch,
      types: instanceTypes.filter((type) => sold?.has(type)),
      spot,
    })),
  ].filter(({ count }) => count > 0);
  const quotas = new Map(demands.flatMap((demand) => soleQuotaOf(demand) ?? []).map((quota) => [quota.code, quota]));
  return catalog.once('vCPUs', async () => {
    const excesses = await Promise.all([...quotas.values()].map((quota) => excessOver(session, quota, demands)));
    for (const excess of excesses.filter((found) => found !== undefined)) {
      if (isNew) throw excess;
      notice(session, `${excess.message} Only the minions that fit will launch.`);
    }
  });
}

/** Nothing, if the group can fall back on a type that counts against another quota. */
function soleQuotaOf({ types, spot }: Demand): VcpuQuota | undefined {
  const [first, ...others] = types.map((type) => vcpuQuotaOf(type, spot));
  return others.every((other) => other?.code === first?.code) ? first : undefined;
}

async function excessOver({ aws }: Session, quota: VcpuQuota, all: readonly Demand[]): Promise<UsageError | undefined> {
  const demands = all.filter((demand) => soleQuotaOf(demand)?.code === quota.code);
  const types = demands.flatMap((demand) => demand.types);
  const known = await aws.with({ patienceMs: 0 }).briefly(QUOTA_WITHIN_MS, async (brief) => ({
    ...(await vcpuUse(brief, quota)),
    sizes: await sizesOf(brief, types),
  }));
  if (!known) return undefined;
  const { limit, used, sizes } = known;
  // A launch that is over the quota falls back on the next type, so the smallest decides.
  const each = (demand: Demand): number => Math.min(...demand.types.map((type) => sizes.get(type)?.vcpus ?? 0));
  const needed = sum(demands, (demand) => demand.count * each(demand));
  const over = used + needed - limit;
  if (over <= 0) return undefined;

  const plain = demands.find(({ group }) => group === DEFAULT_GROUP);
  const fitting = plain ? plain.count - Math.ceil(over / each(plain)) : -1;
  const raise = `Ask AWS to raise the quota ${quota.code} to at least ${used + needed}, in Service Quotas.`;
  const fewer = fitting >= 0 ? `start with --minions ${fitting}` : 'launch less, or stop other instances';
  return new UsageError(
    `This needs ${needed} vCPUs of ${quota.about}, and the account's quota in ${aws.region} is ${limit}, with ${used} in use.`,
    { remedy: `${raise} Or ${fewer}.` },
  );
}
