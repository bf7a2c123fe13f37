import { AwsError, type Ec2, type Ec2Call, type Query } from '../call.js';
import { listAt, structuresAt, where } from '../query.js';
import { describe, INTERFACE, SUBNET } from '../resource-kinds.js';
import { text, type Xml } from '../xml.js';
import { requireGroups } from './interfaces.js';
import type { Counts } from './launch-checks.js';

/** Where a launch's instances go. */
export interface Placement {
  readonly subnet: Xml;
  readonly premade?: Xml;
  readonly groupIds: readonly string[];
  readonly fixedAddress?: string;
  readonly wantsPublicIp: boolean;
  readonly deletesInterface: boolean;
}

const clash = (message: string): AwsError => new AwsError('InvalidParameterCombination', message);

async function placeOnInterface({ caller }: Ec2Call, next: Ec2, spec: Query, { most }: Counts): Promise<Placement> {
  const { NetworkInterfaceId: id, AssociatePublicIpAddress, SubnetId, DeleteOnTermination } = spec;
  const describesAnother = AssociatePublicIpAddress ?? SubnetId ?? spec['SecurityGroupId.1'];
  if (most > 1 || describesAnother !== undefined || DeleteOnTermination === 'true') {
    throw clash('An existing interface serves one instance, and brings its own subnet, groups and addresses.');
  }
  const [premade = {}] = await describe(next, caller, INTERFACE, { 'NetworkInterfaceId.1': id });
  if (text(premade, 'status') === 'in-use')
    throw new AwsError('InvalidNetworkInterface.InUse', `Interface: [${id}] in use.`);
  const [subnet = {}] = await describe(next, caller, SUBNET, { 'SubnetId.1': text(premade, 'subnetId') });
  return { subnet, premade, groupIds: [], wantsPublicIp: false, deletesInterface: false };
}

export async function place(call: Ec2Call, next: Ec2, counts: Counts): Promise<Placement> {
  const { caller, params } = call;
  const [given, second] = structuresAt(params, 'NetworkInterface');
  if (second) throw new AwsError('Unsupported', 'A local machine has one network interface.');
  if (given && (params.SubnetId ?? params['SecurityGroupId.1'] ?? params.PrivateIpAddress)) {
    throw clash('Network interfaces and an instance-level subnet, group or address may not be specified together.');
  }
  if (given?.NetworkInterfaceId) return placeOnInterface(call, next, given, counts);

  const spec = given ?? params;
  if (spec.PrivateIpAddress && counts.most > 1) throw clash('A private address serves one instance.');
  const query = spec.SubnetId ? { 'SubnetId.1': spec.SubnetId } : where('default-for-az', 'true');
  const [subnet] = await describe(next, caller, SUBNET, query);
  if (!subnet) throw new AwsError('VPCIdNotSpecified', 'No default VPC for this user');
  const groupIds = listAt(spec, 'SecurityGroupId');
  await requireGroups(next, caller, groupIds, subnet);
  return {
    subnet,
    groupIds,
    fixedAddress: spec.PrivateIpAddress,
    wantsPublicIp: (spec.AssociatePublicIpAddress ?? text(subnet, 'mapPublicIpOnLaunch')) === 'true',
    deletesInterface: spec.DeleteOnTermination !== 'false',
  };
}
