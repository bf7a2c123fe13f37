// What there is of the masters' role: in IAM, on the master, and in the cluster.
import * as cloud from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import { type ClusterSettings, hasScaler } from '../../config/index.js';
import { type GuardView, hasGuard, viewGuard } from '../../install/index.js';
import type { KubeApi } from '../../kube/index.js';
import { CLUSTER_TAG, idsOf } from '../../machines/index.js';
import type { ClusterRecord } from '../../records/schemas.js';
import type { Session } from '../session.js';
import { roleNameOf } from './role-policy.js';

const IAM_PATIENCE_MS = 3 * SECOND;

/** What has the name that ours would have. It may be a stranger's. */
export interface Named {
  readonly name: string;
  readonly role: cloud.IamRole | undefined;
  readonly profile: cloud.InstanceProfile | undefined;
}

export interface OwnView extends Named {
  readonly policy: unknown;
  /** The minions' instance profile, and the ARN of its role. */
  readonly minions: { readonly profile: string | undefined; readonly role: string | undefined };
}

/** A part is absent if it could not be read. Most commands need no rights to IAM, also on a cluster with a role. */
export interface RoleView {
  readonly own: OwnView | undefined;
  /** Each master's instance profile, by its id. A stale one counts as none. */
  readonly profiles: ReadonlyMap<string, string | undefined>;
  /** The ids of the associations with a profile that has been deleted or emptied since. */
  readonly stale: readonly string[];
  readonly guard: GuardView | undefined;
  /** Only with no role. A restore can bring back a guard, and it would refuse every master but the old ones. */
  readonly hasStrayGuard?: boolean;
}

/** What EC2 says of one master's profile. */
type Given = Partial<cloud.Association> & { readonly master: string };

/** Whether a program on the masters calls AWS. */
export const needsRole = (settings: ClusterSettings): boolean => hasScaler(settings) || settings.backups === true;

export const makesRole = (settings: ClusterSettings): boolean => needsRole(settings) && !settings.masterProfile;

export const isOurs = ({ tags }: { tags: cloud.Tags }, cluster: string): boolean => tags[CLUSTER_TAG] === cluster;

export async function findNamed(aws: cloud.Aws, name: string): Promise<Named> {
  const [role, profile] = await Promise.all([cloud.findRole(aws, name), cloud.findProfile(aws, name)]);
  return { name, role, profile };
}

export async function viewOwn({ aws, place }: Session, { instanceProfile }: ClusterSettings): Promise<OwnView> {
  const name = roleNameOf(place);
  const [named, policy, minions] = await Promise.all([
    findNamed(aws, name),
    cloud.findRolePolicy(aws, name),
    instanceProfile ? cloud.findProfile(aws, instanceProfile) : undefined,
  ]);
  return { ...named, policy, minions: { profile: instanceProfile, role: minions?.role?.arn } };
}

/** It makes no call to AWS for a cluster that has no role. */
export async function viewRole(
  session: Session,
  record: ClusterRecord | undefined,
  masters: readonly cloud.Instance[],
  api: KubeApi | undefined,
): Promise<RoleView | undefined> {
  if (!record?.role && !record?.backups) return undefined;
  const unread = (error: unknown): undefined => {
    session.signal?.throwIfAborted();
    if (error instanceof KubeUpError) return undefined;
    throw error;
  };
  if (!record.role) {
    const hasStrayGuard = api && (await hasGuard(api).catch(unread));
    return { own: undefined, profiles: new Map(), stale: [], guard: undefined, hasStrayGuard };
  }
  const givenTo = async ({ id, profile }: cloud.Instance): Promise<Given> => ({
    master: id,
    ...(await cloud.findAssociation(session.aws, id).catch((error: unknown) => unread(error) ?? { profile })),
  });
  // IAM is one service for all regions, and its trouble must not hold up a `grow`.
  const brief = { ...session, aws: session.aws.with({ patienceMs: IAM_PATIENCE_MS }) };
  const { masterProfile } = record.settings;
  const [own, brought, given, guard] = await Promise.all([
    record.role.own ? viewOwn(brief, record.settings).catch(unread) : undefined,
    masterProfile ? cloud.findProfile(brief.aws, masterProfile).catch(unread) : undefined,
    Promise.all(masters.map(givenTo)),
    api && viewGuard(api, idsOf(masters)).catch(unread),
  ]);
  const isStale = ({ profile, profileId }: Given): boolean => {
    if (!profileId) return false;
    if (own && profile === own.name) return own.profile?.id !== profileId || own.profile.role?.name !== own.name;
    return brought !== undefined && cloud.isSameProfile(profile, masterProfile) && brought.id !== profileId;
  };
  const profiles = new Map(given.map((one) => [one.master, isStale(one) ? undefined : one.profile]));
  return { own, profiles, stale: given.filter(isStale).flatMap(({ id }) => id ?? []), guard };
}
