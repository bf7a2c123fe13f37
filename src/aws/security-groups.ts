import type * as ec2 from '@aws-sdk/client-ec2';
import { type Aws, ON_FRESH_IDS } from './client.js';
import { createOnce } from './create-once.js';
import { hasCode, isMissing, required, unless } from './errors.js';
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

export interface SecurityGroup extends Resource {
  readonly name: string;
  readonly vpcId: string;
  readonly rules: readonly Rule[];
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

const toGroup = (group: ec2.SecurityGroup): SecurityGroup => ({
  id: required(group.GroupId, 'group id'),
  tags: tagsFrom(group.Tags),
  name: group.GroupName ?? '',
  vpcId: group.VpcId ?? '',
  rules: group.IpPermissions?.flatMap(toRules) ?? [],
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

export async function deleteSecurityGroup(aws: Aws, id: string): Promise<void> {
  await unless(isMissing, aws.call('ec2:DeleteSecurityGroup', { GroupId: id }));
}
