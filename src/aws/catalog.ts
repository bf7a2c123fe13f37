// What a region has on offer: zones, instance types, images and key pairs.
import * as ec2 from '@aws-sdk/client-ec2';
import { chunks } from '../base/collections.js';
import type { Aws } from './client.js';
import { hasCode, isMissing, required, unless } from './errors.js';
import { filtersOf } from './tags.js';

export interface Image {
  readonly id: string;
  readonly arch: 'amd64' | 'arm64';
  readonly rootDevice: string;
  /** The smallest disk that holds it. */
  readonly diskGb: number;
}

const DEBIAN_ACCOUNT = '136693071363';

/** Those of every region, when the SDK was released. */
export const KNOWN_INSTANCE_TYPES: readonly string[] = Object.values(ec2._InstanceType);

/** The instance types, out of those asked about, that each ordinary zone sells. */
export async function offeringsByZone(aws: Aws, types: readonly string[]): Promise<Map<string, Set<string>>> {
  const [{ AvailabilityZones: zones = [] }, ...offerings] = await Promise.all([
    aws.call('ec2:DescribeAvailabilityZones', {}),
    ...chunks(types, 100).map((some) =>
      aws.pages(
        'ec2:DescribeInstanceTypeOfferings',
        { LocationType: 'availability-zone', Filters: filtersOf({ 'instance-type': some }) },
        (page) => page.InstanceTypeOfferings,
      ),
    ),
  ]);
  const byZone = new Map(
    zones
      .filter(({ State, ZoneType = 'availability-zone' }) => State === 'available' && ZoneType === 'availability-zone')
      .map(({ ZoneName = '' }) => [ZoneName, new Set<string>()]),
  );
  for (const { Location = '', InstanceType = '' } of offerings.flat()) byZone.get(Location)?.add(InstanceType);
  return byZone;
}

function toImage(image: ec2.Image): Image {
  const rootDevice = image.RootDeviceName ?? '/dev/xvda';
  return {
    id: required(image.ImageId, 'image id'),
    arch: image.Architecture === 'arm64' ? 'arm64' : 'amd64',
    rootDevice,
    diskGb: image.BlockDeviceMappings?.find(({ DeviceName }) => DeviceName === rootDevice)?.Ebs?.VolumeSize ?? 0,
  };
}

async function newestImage(aws: Aws, input: ec2.DescribeImagesRequest): Promise<Image | undefined> {
  const images = await aws.pages('ec2:DescribeImages', input, (page) => page.Images);
  const [newest] = images
    .filter(({ State }) => State === 'available')
    .sort((a, b) => (b.CreationDate ?? '').localeCompare(a.CreationDate ?? ''));
  return newest && toImage(newest);
}

/** Anyone can publish an image under Debian's names, so the owner is what counts. The 2 leaves out daily builds. */
export const newestDebian = (aws: Aws, arch: Image['arch']): Promise<Image | undefined> =>
  newestImage(aws, { Owners: [DEBIAN_ACCOUNT], Filters: filtersOf({ name: [`debian-13-${arch}-2*`] }) });

export const imageById = (aws: Aws, id: string): Promise<Image | undefined> =>
  unless(
    (error) => isMissing(error) || hasCode(error, 'InvalidAMIID.Malformed', 'InvalidAMIID.Unavailable'),
    newestImage(aws, { ImageIds: [id] }),
  );

/** For an emulator, which boots nothing and has no Debian 13. One with no images at all takes any id. */
export const anyImage = async (aws: Aws): Promise<Image> =>
  (await newestImage(aws, { Filters: filtersOf({ name: ['ubuntu*'] }) })) ?? toImage({ ImageId: 'ami-00000000' });

export async function hasKeyPair(aws: Aws, name: string): Promise<boolean> {
  return (await unless(isMissing, aws.call('ec2:DescribeKeyPairs', { KeyNames: [name] }))) !== undefined;
}
