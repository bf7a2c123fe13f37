import { AwsError, ec2Call, type Ec2Call, forActions, type Query, type Rule } from '../call.js';
import type { FrontContext } from '../context.js';
import type { Lifecycle } from '../lifecycle.js';
import { freePrivateAddresses } from '../private-addresses.js';
import { asList, asStructures, structuresAt, without } from '../query.js';
import type { Instance } from '../records.js';
import { child, items, list, text, type Xml } from '../xml.js';
import { unknownProfile } from './instance-profiles.js';
import { showInstance } from './instance-view.js';
import { deleteInterface } from './interfaces.js';
import { checkHardware, countsOf, type Hardware, launchChecker } from './launch-checks.js';
import { place, type Placement } from './launch-placement.js';
import { disksOf, mappingsOf } from './volumes.js';

/** The description of an interface that goes with its instance. */
export const MADE_AT_LAUNCH = 'Primary network interface';

const TAKEN_OVER =
  /^(BlockDeviceMapping\.|NetworkInterface\.|SubnetId|SecurityGroupId\.|PrivateIpAddress|DisableApiTermination)/;

/** The call that has the emulator record one instance, on an interface that exists. */
function singleLaunch(
  { caller, params }: Ec2Call,
  interfaceId: string,
  zone: string,
  disks: readonly Query[],
): Ec2Call {
  return ec2Call(caller, 'RunInstances', {
    ...without(params, TAKEN_OVER),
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
  hasBadImage: boolean,
): Omit<Instance, 'launchIndex' | 'launchedAt'> {
  const { subnet, wantsPublicIp, deletesInterface } = placement;
  const { instanceType, rootDevice, ...fixed } = hardware;
  const [attached = {}] = items(shown, 'networkInterfaceSet');
  const id = text(shown, 'instanceId');
  return {
    ...fixed,
    id,
    caller,
    wantsPublicIp,
    deletesInterface,
    machine: {
      instanceId: id,
      instanceType,
      zone: text(subnet, 'availabilityZone'),
      privateIp: text(attached, 'privateIpAddress'),
      ...(hasBadImage && { hasBadImage }),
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
    disks: disksOf(shown, params, rootDevice),
    state: 'pending',
    protectedFromTermination: params.DisableApiTermination === 'true',
  };
}

/**
 * Launches as many instances as fit between MinCount and MaxCount. Each is recorded on an interface made for it first:
 * only so does the emulator take a freed address again, and tag the interface.
 */
export function launch(context: FrontContext, lifecycle: Lifecycle): Rule {
  const { records, faults, images, emulator, clock } = context;
  const admit = launchChecker(context);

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

  async function record(call: Ec2Call, placement: Placement, address: string, disks: readonly Query[]): Promise<Xml> {
    const interfaceId = text(
      placement.premade ?? (await makeInterface(call, placement, address)),
      'networkInterfaceId',
    );
    try {
      return await emulator(singleLaunch(call, interfaceId, text(placement.subnet, 'availabilityZone'), disks));
    } catch (error) {
      if (!placement.premade) await deleteInterface(context, call.caller, interfaceId);
      const noProfile = error instanceof AwsError && error.code === 'NoSuchEntity';
      throw noProfile ? unknownProfile() : error;
    }
  }

  return forActions({
    async RunInstances(call, next) {
      const counts = countsOf(call);
      const placement = await place(call, next, counts);
      const { subnet, premade, fixedAddress: fixed, wantsPublicIp } = placement;
      const zone = text(subnet, 'availabilityZone');
      const hardware = await checkHardware(call, next, zone);
      const disks = mappingsOf(call.params, hardware.rootDevice);
      const addresses = premade
        ? [text(premade, 'privateIpAddress')]
        : await freePrivateAddresses(emulator, call.caller, subnet, { ...counts, fixed });
      const most = Math.min(addresses.length, wantsPublicIp ? records.publicAddresses.free : Infinity);
      if (most < counts.least)
        throw new AwsError('InstanceLimitExceeded', 'The local network has no public address left.');

      let reservation: Xml | undefined;
      const launched: Xml[] = [];
      for (const address of addresses.slice(0, admit(call, hardware, zone, { ...counts, most }))) {
        const reply = await record(call, placement, address, disks);
        reservation ??= reply;
        const [shown = {}] = items(reply, 'instancesSet');
        const instance = {
          ...recordOf(call, shown, placement, hardware, images.isBad(call.params.ImageId ?? '')),
          launchIndex: launched.length,
          launchedAt: clock.now(),
        };
        records.add(instance);
        // Like EC2's, the reply to a launch has no automatic public address yet, and no disks.
        showInstance(records, shown);
        launched.push({ ...shown, blockDeviceMapping: '' });
        if (faults.take('kill-pending', call)) lifecycle.failToBoot(instance);
        else if (!faults.take('stuck-pending', call)) lifecycle.boot(instance);
      }
      return { ...reservation, instancesSet: list(launched) };
    },
  });
}
