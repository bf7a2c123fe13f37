import { AwsError, type Caller, type Ec2, ec2Call, type Ec2Call, forActions, type Rule, withParams } from '../call.js';
import type { FrontContext } from '../context.js';
import { freePrivateAddresses } from '../private-addresses.js';
import { asList, type FilterFields, listAt, takeFilters, where } from '../query.js';
import type { Records } from '../records.js';
import { ADDRESS, describe, described, GROUP, INSTANCE, INTERFACE, keepDescribed, SUBNET } from '../resource-kinds.js';
import { child, items, text, type Xml } from '../xml.js';

const FILTERS: FilterFields = {
  status: (shown) => [text(shown, 'status')],
  'attachment.instance-id': (shown) => [text(shown, 'attachment', 'instanceId')],
  'association.public-ip': (shown) => [text(shown, 'association', 'publicIp')],
};

/** Corrects the emulator's description of an interface, alone or inside its instance's. */
export function showInterface(records: Records, shown: Xml): void {
  const id = text(shown, 'networkInterfaceId');
  const publicIp = records.publicIpOf(id);
  const { allocationId, associationId } = child(shown, 'association');
  const association = publicIp || allocationId ? { publicIp, allocationId, associationId } : undefined;
  for (const holder of [shown, ...items(shown, 'privateIpAddressesSet').slice(0, 1)]) holder.association = association;
  shown.sourceDestCheck = String(!records.unchecked.has(id));
  const holder = records.holders.get(id);
  if (holder) child(shown, 'attachment').deleteOnTermination = String(holder.deletesInterface);
}

/** The emulator leaves an Elastic IP on an interface that is gone. */
export async function deleteInterface(
  { records, emulator }: FrontContext,
  caller: Caller,
  id: string,
  mayHaveElasticIp = true,
): Promise<Xml> {
  const addresses = mayHaveElasticIp
    ? await describe(emulator, caller, ADDRESS, where('network-interface-id', id))
    : [];
  for (const address of addresses) {
    await emulator(ec2Call(caller, 'DisassociateAddress', { AssociationId: text(address, 'associationId') }));
  }
  records.elasticIps.delete(id);
  records.unchecked.delete(id);
  return emulator(ec2Call(caller, 'DeleteNetworkInterface', { NetworkInterfaceId: id }));
}

/** The emulator would invent a group that it does not know. */
export async function requireGroups(ec2: Ec2, caller: Caller, ids: readonly string[], subnet: Xml): Promise<void> {
  if (ids.length > 5)
    throw new AwsError('SecurityGroupsPerInterfaceLimitExceeded', 'An interface has at most 5 groups.');
  const groups = ids.length > 0 ? await describe(ec2, caller, GROUP, asList('GroupId', ids)) : [];
  if (groups.some((group) => text(group, 'vpcId') !== text(subnet, 'vpcId'))) {
    throw new AwsError('InvalidParameter', 'The security group and the subnet belong to different networks.');
  }
}

/** Interfaces get addresses that are free, and are let go when their instance is gone. */
export function interfaces(context: FrontContext): Rule {
  const { records, emulator } = context;

  async function detachFromTheDead(caller: Caller, all: readonly Xml[]): Promise<void> {
    const holderOf = (shown: Xml): string => text(shown, 'attachment', 'instanceId');
    const unheld = all.filter((shown) => holderOf(shown) && !records.holders.has(text(shown, 'networkInterfaceId')));
    const strangers = unheld.map(holderOf).filter((id) => !records.instances.has(id));
    const alive = (
      strangers.length > 0 ? await describe(emulator, caller, INSTANCE, where('instance-id', ...strangers)) : []
    )
      .filter((instance) => text(instance, 'instanceState', 'name') !== 'terminated')
      .map((instance) => text(instance, 'instanceId'));
    for (const shown of unheld) {
      if (!alive.includes(holderOf(shown))) Object.assign(shown, { attachment: undefined, status: 'available' });
    }
  }

  async function DescribeNetworkInterfaces(call: Ec2Call): Promise<Xml> {
    const { rest, matches } = takeFilters(call, FILTERS);
    const reply = await emulator(rest);
    await detachFromTheDead(call.caller, described(reply, INTERFACE));
    for (const shown of described(reply, INTERFACE)) showInterface(records, shown);
    keepDescribed(reply, INTERFACE, matches);
    return reply;
  }

  return forActions({
    DescribeNetworkInterfaces,

    async CreateNetworkInterface(call, next) {
      const { caller, params } = call;
      const [subnet = {}] = await describe(next, caller, SUBNET, { 'SubnetId.1': params.SubnetId ?? '' });
      await requireGroups(next, caller, listAt(params, 'SecurityGroupId'), subnet);
      const [address] = await freePrivateAddresses(emulator, caller, subnet, {
        most: 1,
        fixed: params.PrivateIpAddress,
      });
      return next(withParams(call, { PrivateIpAddress: address }));
    },

    async DeleteNetworkInterface({ caller, params: { NetworkInterfaceId: id = '' } }) {
      const [found = {}] = await describe(DescribeNetworkInterfaces, caller, INTERFACE, { 'NetworkInterfaceId.1': id });
      if (text(found, 'status') === 'in-use') {
        throw new AwsError('InvalidNetworkInterface.InUse', `Interface: [${id}] in use.`);
      }
      return deleteInterface(context, caller, id);
    },
  });
}
