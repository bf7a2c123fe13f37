import type * as ec2 from '@aws-sdk/client-ec2';
import { type Aws, ON_FRESH_IDS } from './client.js';
import { createOnce } from './create-once.js';
import { AwsError, hasCode, isDenied, isInUse, isMissing, required, unless } from './errors.js';
import { filtersOf, type Resource, type Search, searchFor, tagged, type Tags, tagsFrom } from './tags.js';

/** Lets an IPv4 range in. */
export interface Rule {
  /** `tcp`, `udp`, `icmp`, or `-1` for all. */
  readonly protocol: string;
  /** Ports, or ICMP's type and code. Absent for all protocols. */
  readonly from?: number;
  readonly to?: number;
  readonly cidr: string;
  readonly description: string;
}

/** A rule that names another group, which cannot be deleted while the rule stands. */
export interface Reference {
  readonly groupId: string;
  readonly direction: 'Ingress' | 'Egress';
  readonly permission: ec2.IpPermission;
}

export interface SecurityGroup extends Resource {
  readonly name: string;
  readonly vpcId: string;
  readonly rules: readonly Rule[];
  readonly references: readonly Reference[];
}

const toRules = ({ IpProtocol: protocol = '-1', FromPort, ToPort, IpRanges = [] }: ec2.IpPermission): Rule[] =>
  IpRanges.map(({ CidrIp: cidr = '', Description: description = '' }) => ({
    protocol,
    ...(protocol === '-1' ? {} : { from: FromPort, to: ToPort }),
    cidr,
    description,
  }));

const toPermission = ({ protocol, from, to, cidr, description }: Rule): ec2.IpPermission => ({
  IpProtocol: protocol,
  FromPort: from,
  ToPort: to,
  IpRanges: [{ CidrIp: cidr, Description: description }],
});

function referencesOf({ GroupId: self, IpPermissions = [], IpPermissionsEgress = [] }: ec2.SecurityGroup): Reference[] {
  const among = (permissions: ec2.IpPermission[], direction: Reference['direction']): Reference[] =>
    permissions.flatMap(({ IpProtocol, FromPort, ToPort, UserIdGroupPairs = [] }) =>
      UserIdGroupPairs.map(({ GroupId = '', UserId }) => ({
        groupId: GroupId,
        direction,
        permission: { IpProtocol, FromPort, ToPort, UserIdGroupPairs: [{ GroupId, UserId }] },
      })),
    );
  return [...among(IpPermissions, 'Ingress'), ...among(IpPermissionsEgress, 'Egress')].filter(
    ({ groupId }) => groupId !== self,
  );
}

const toGroup = (group: ec2.SecurityGroup): SecurityGroup => ({
  id: required(group.GroupId, 'group id'),
  tags: tagsFrom(group.Tags),
  name: group.GroupName ?? '',
  vpcId: group.VpcId ?? '',
  rules: group.IpPermissions?.flatMap(toRules) ?? [],
  references: referencesOf(group),
});

export const findSecurityGroups = (aws: Aws, search: Search): Promise<SecurityGroup[]> =>
  aws.pages('ec2:DescribeSecurityGroups', { Filters: filtersOf(search) }, (page) => page.SecurityGroups?.map(toGroup));

export function createSecurityGroup(
  aws: Aws,
  { vpcId, name, description }: { vpcId: string; name: string; description: string },
  tags: Tags,
): Promise<SecurityGroup> {
  const group = { VpcId: vpcId, GroupName: name, Description: description };
  const input = { ...group, TagSpecifications: tagged(tags, 'security-group') };
  return createOnce(aws, {
    create: async (options) => toGroup({ ...group, ...(await aws.call('ec2:CreateSecurityGroup', input, options)) }),
    search: () => findSecurityGroups(aws, { ...searchFor(tags), 'vpc-id': [vpcId] }),
  });
}

export function addRules(aws: Aws, id: string, rules: readonly Rule[]): Promise<void> {
  return changeRules(rules, 'InvalidPermission.Duplicate', (IpPermissions) =>
    aws.call('ec2:AuthorizeSecurityGroupIngress', { GroupId: id, IpPermissions }, ON_FRESH_IDS),
  );
}

export function removeRules(aws: Aws, id: string, rules: readonly Rule[]): Promise<void> {
  return changeRules(rules, 'InvalidPermission.NotFound', (IpPermissions) =>
    aws.call('ec2:RevokeSecurityGroupIngress', { GroupId: id, IpPermissions }),
  );
}

/** One rule that is already as wanted makes EC2 refuse the whole call, so then they go one by one. */
async function changeRules(
  rules: readonly Rule[],
  alreadySo: string,
  change: (permissions: ec2.IpPermission[]) => Promise<object>,
): Promise<void> {
  const attempt = (some: readonly Rule[]): Promise<object | undefined> =>
    unless((error) => hasCode(error, alreadySo), change(some.map(toPermission)));
  if (rules.length === 0 || (await attempt(rules)) || rules.length === 1) return;
  for (const rule of rules) await attempt([rule]);
}

/** Its rules that name other groups go first, or two groups that name each other would both stay. */
export async function deleteSecurityGroup(aws: Aws, { id, references }: SecurityGroup): Promise<void> {
  let remedy: string | undefined;
  for (const { groupId, direction, permission } of references) {
    const action = `ec2:RevokeSecurityGroup${direction}` as const;
    await unless(isMissing, aws.call(action, { GroupId: id, IpPermissions: [permission] })).catch((error: unknown) => {
      if (!isDenied(error)) throw error;
      // Unless the groups form a ring, the rule goes with its group all the same.
      remedy = `Allow ${action}, as docs/iam-policy.json does, or delete the rule of ${id} that names ${groupId}.`;
    });
  }
  await unless(isMissing, aws.call('ec2:DeleteSecurityGroup', { GroupId: id })).catch((error: unknown) => {
    throw remedy && error instanceof AwsError && isInUse(error) ? error.withRemedy(remedy) : error;
  });
}
