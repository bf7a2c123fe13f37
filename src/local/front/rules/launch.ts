import { AwsError, type Ec2, ec2Call, type Ec2Call, forActions, type Query, type Rule } from '../call.js';
import type { Context } from '../context.js';
import type { Lifecycle } from '../lifecycle.js';
import { freePrivateAddresses } from '../private-addresses.js';
import { asList, asStructures, listAt, structuresAt, where, without } from '../query.js';
import type { Instance } from '../records.js';
import { describe, INTERFACE, SUBNET } from '../resource-kinds.js';
import { child, items, list, text, type Xml } from '../xml.js';
import { showInstance } from './instance-view.js';
import { deleteInterface, requireGroups } from './interfaces.js';
import { admission, checkHardware, type Counts, countsOf, type Hardware } from './launch-checks.js';

/** The description of an interface that goes with its instance. */
export const MADE_AT_LAUNCH = 'Primary network interface';

/** Where a launch's instances go. */
interface Placement {
  readonly subnet: Xml;
  readonly premade?: Xml;
  readonly groupIds: readonly string[];
  readonly fixedAddress?: string;
  readonly wantsPublicIp: boolean;
  readonly deletesInterface: boolean;
}

const NETWORK_PARAMETERS = /^(NetworkInterface\.|SubnetId|SecurityGroupId\.|PrivateIpAddress|DisableApiTermination)/;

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

async function place(call: Ec2Call, next: Ec2, counts: Counts): Promise<Placement> {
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

/** The call that has the emulator record one instance, on an interface that exists. */
function singleLaunch({ caller, params }: Ec2Call, interfaceId: string, zone: string): Ec2Call {
  // The emulator's default is to keep a volume, and EC2's to delete it.
  const disks = structuresAt(params, 'BlockDeviceMapping').map((disk) => ({
    'Ebs.DeleteOnTermination': 'true',
    ...disk,
  }));
  return ec2Call(caller, 'RunInstances', {
    ...without(params, NETWORK_PARAMETERS),
    ...asStructures('BlockDeviceMapping', disks),
    ...asStructures('NetworkInterface', [{ DeviceIndex: '0', NetworkInterfaceId: interfaceId }]),
    'Placement.AvailabilityZone': zone,
    MinCount: '1',
    MaxCount: '1',
  });
}

function recordOf(
  { caller, params }: Ec2Call,
  shown: Xml,
  placement: Placement,
  hardware: Hardware,
): Omit<Instance, 'launchIndex' | 'launchedAt'> {
  const { subnet, wantsPublicIp, deletesInterface } = placement;
  const { instanceType, ...fixed } = hardware;
  const [attached = {}] = items(shown, 'networkInterfaceSet');
  const id = text(shown, 'instanceId');
  return {
    ...fixed,
    ...{ id, caller, wantsPublicIp, deletesInterface },
    machine: {
      instanceId: id,
      instanceType,
      zone: text(subnet, 'availabilityZone'),
      privateIp: text(attached, 'privateIpAddress'),
      subnetCidr: text(subnet, 'cidrBlock'),
      userData: Buffer.from(params.UserData ?? '', 'base64'),
      metadata: {
        tokensRequired: params['MetadataOptions.HttpTokens'] === 'required',
        hopLimit: Number(params['MetadataOptions.HttpPutResponseHopLimit'] ?? 1),
      },
    },
    vpcId: text(subnet, 'vpcId'),
    subnetId: text(subnet, 'subnetId'),
    interfaceId: text(attached, 'networkInterfaceId'),
    groupIds: items(attached, 'groupSet').map((group) => text(group, 'groupId')),
    state: 'pending',
    protectedFromTermination: params.DisableApiTermination === 'true',
  };
}

/**
 * Launches as many instances as fit between MinCount and MaxCount. Each is recorded on an interface made for it first:
 * only so does the emulator take a freed address again, and tag the interface.
 */
export function launch(context: Context, lifecycle: Lifecycle): Rule {
  const { records, faults, emulator, clock } = context;
  const admit = admission(context);

  async function makeInterface({ caller, params }: Ec2Call, placement: Placement, address: string): Promise<Xml> {
    const tags = structuresAt(params, 'TagSpecification').filter((spec) => spec.ResourceType === 'network-interface');
    const reply = await emulator(
      ec2Call(caller, 'CreateNetworkInterface', {
        SubnetId: text(placement.subnet, 'subnetId'),
        PrivateIpAddress: address,
        Description: MADE_AT_LAUNCH,
        ...asList('SecurityGroupId', placement.groupIds),
        ...asStructures('TagSpecification', tags),
      }),
    );
    return child(reply, 'networkInterface');
  }

  async function record(call: Ec2Call, placement: Placement, address: string): Promise<Xml> {
    const interfaceId = text(
      placement.premade ?? (await makeInterface(call, placement, address)),
      'networkInterfaceId',
    );
    try {
      return await emulator(singleLaunch(call, interfaceId, text(placement.subnet, 'availabilityZone')));
    } catch (error) {
      if (!placement.premade) await deleteInterface(context, call.caller, interfaceId);
      const noProfile = error instanceof AwsError && error.code === 'NoSuchEntity';
      throw noProfile ? new AwsError('InvalidParameterValue', 'Invalid IAM Instance Profile name') : error;
    }
  }

  return forActions({
    async RunInstances(call, next) {
      const counts = countsOf(call);
      const placement = await place(call, next, counts);
      const { subnet, premade, fixedAddress: fixed, wantsPublicIp } = placement;
      const hardware = await checkHardware(call, next, text(subnet, 'availabilityZone'));
      const addresses = premade
        ? [text(premade, 'privateIpAddress')]
        : await freePrivateAddresses(emulator, call.caller, subnet, { ...counts, fixed });
      const most = Math.min(addresses.length, wantsPublicIp ? records.publicAddresses.free : Infinity);
      if (most < counts.least)
        throw new AwsError('InstanceLimitExceeded', 'The local network has no public address left.');

      let reservation: Xml | undefined;
      const launched: Xml[] = [];
      for (const address of addresses.slice(0, admit(call, hardware, { ...counts, most }))) {
        const reply = await record(call, placement, address);
        reservation ??= reply;
        const [shown = {}] = items(reply, 'instancesSet');
        const instance = {
          ...recordOf(call, shown, placement, hardware),
          launchIndex: launched.length,
          launchedAt: clock.now(),
        };
        records.add(instance);
        // Like EC2's, the reply to a launch has no automatic public address yet.
        showInstance(records, shown);
        launched.push(shown);
        if (faults.take('kill-pending', call)) lifecycle.failToBoot(instance);
        else if (!faults.take('stuck-pending', call)) lifecycle.boot(instance);
      }
      return { ...reservation, instancesSet: list(launched) };
    },
  });
}
