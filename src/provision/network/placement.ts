// Where a cluster goes in a VPC that is not its own.
import { UsageError } from '../../base/errors.js';
import {
  type ClusterSettings,
  type GivenSettings,
  RANGE_KEYS,
  type Ranges,
  refuseFixedChanges,
} from '../../config/index.js';
import type { Session } from '../session.js';
import { rangesOn } from '../survey/borrowed-vpc.js';
import { settingsOf } from '../survey/facts.js';
import type { Survey } from '../survey/survey.js';
import { chooseRanges, clashOf, subnetUses } from './free-ranges.js';
import { heldSlotsOf, holderOf, isEmpty, missingSlotsOf, type Shape, subnetFor } from './layout.js';
import { checkVpc, requireUsable } from './vpc-checks.js';

export interface Placement {
  /** These replace what was given and what is stored. */
  readonly chosen: Partial<Ranges & Pick<ClusterSettings, 'vpc'>>;
  readonly cautions: readonly string[];
}

const NO_RANGES = Object.fromEntries(RANGE_KEYS.map((key) => [key, undefined]));

const hasHadMaster = ({ store }: Survey): boolean =>
  (store.cluster?.master ?? store.secrets?.clusterCaCert) !== undefined;

/** Only reads. Stored ranges can still change until a subnet has claimed them, since another may be there first. */
export async function placementOf(session: Session, survey: Survey, given: GivenSettings): Promise<Placement> {
  const { borrowed: vpc, store, inventory } = survey;
  const stored = store.cluster?.settings;
  const claimed = [...inventory.subnets, ...inventory.heldRanges].map(rangesOn).find(Boolean);
  const settled = { chosen: {}, cautions: [] };
  if (!stored && (vpc ? claimed : given.vpc)) {
    // The records are lost, and what the cluster has is as fixed as if they said so.
    const chosen = { vpc: vpc?.id, ...claimed };
    refuseFixedChanges(given, chosen);
    return { ...settled, chosen };
  }
  if (!vpc || inventory.subnets.length > 0 || claimed || hasHadMaster(survey)) return settled;

  const settings = settingsOf(session, given, stored && { ...stored, ...NO_RANGES });
  const details = requireUsable(vpc, session.place);
  const { ranges, cautions } = chooseRanges({ vpc, settings, given, former: stored ?? {} });
  const { nodeCidr, podCidr, serviceCidr } = ranges;
  return {
    chosen: ranges,
    cautions: [
      `It uses ${vpc.id} and ${vpc.gateway?.id} as they are. Its nodes get ${nodeCidr}, its pods ${podCidr} and its Services ${serviceCidr}.`,
      ...cautions,
      ...(await checkVpc(session.aws, vpc, details, { ...settings, ...ranges })),
    ],
  };
}

/** Refuses to go on if a subnet that is still to be made has no place. A cluster that has run does without a held range. */
export function refuseTakenRange(survey: Survey, shape: Shape): void {
  const uses = subnetUses(survey.borrowed?.subnets ?? []);
  const missing = missingSlotsOf(shape, survey.inventory.subnets);
  for (const slot of [...missing, ...(hasHadMaster(survey) ? [] : heldSlotsOf(shape))]) {
    const { cidr } = subnetFor(shape, slot);
    const holder = holderOf(survey, slot);
    const isOccupied = holder && missing.includes(slot) && !isEmpty(holder);
    const obstacle = isOccupied ? `a network interface in ${holder.id}` : clashOf(cidr, uses)?.what;
    if (!obstacle) continue;
    throw new UsageError(`The cluster needs ${cidr} for a subnet, and ${obstacle} is in the way.`, {
      remedy:
        hasHadMaster(survey) || isOccupied
          ? 'Remove that, or ask for fewer zones with `kube-up up --zones N`.'
          : 'Run `kube-up down`, and then this command again, which chooses a range that is free.',
    });
  }
}
