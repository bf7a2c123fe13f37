import type * as ec2 from '@aws-sdk/client-ec2';
import { type Aws, CONSISTENCY_PATIENCE_MS, FAULT_PATIENCE_MS, ON_FRESH_IDS } from './client.js';
import { hasCode, isDenied, isMissing, required, unless } from './errors.js';
import { filtersOf, type Resource, type Search, tagged, type Tags, tagsFrom } from './tags.js';

/** Where a master's data disk is attached. */
export const DATA_DEVICE = '/dev/xvdf';
export const DISK_KIND = { VolumeType: 'gp3', Encrypted: true } as const;

const MOST_TOKENS = 20;

export interface Volume extends Resource {
  readonly state: string;
  /** A root disk is made from its image's snapshot, and a data disk from none. */
  readonly isFromSnapshot: boolean;
  readonly attachment: { readonly instanceId: string; readonly device: string } | undefined;
}

function toVolume({ VolumeId, Tags, State = 'creating', SnapshotId, Attachments }: ec2.Volume): Volume {
  const attached = Attachments?.find((one) => one.State !== 'detached');
  return {
    id: required(VolumeId, 'volume id'),
    tags: tagsFrom(Tags),
    state: State,
    isFromSnapshot: Boolean(SnapshotId),
    attachment: attached && { instanceId: attached.InstanceId ?? '', device: attached.Device ?? '' },
  };
}

export const findVolumes = (aws: Aws, search: Search): Promise<Volume[]> =>
  aws.pages('ec2:DescribeVolumes', { Filters: filtersOf(search), MaxResults: 500 }, (page) =>
    page.Volumes?.map(toVolume),
  );

interface NewVolume {
  /** A repeat with the same token makes nothing more. */
  readonly token: string;
  readonly zone: string;
  readonly sizeGb: number;
  readonly tags: Tags;
}

/** EC2 refuses the token of a disk that was deleted, or that failed as it was made. The next one is as easy to repeat. */
export async function createVolume(aws: Aws, { token, zone, sizeGb, tags }: NewVolume): Promise<Volume> {
  const input = { AvailabilityZone: zone, Size: sizeGb, TagSpecifications: tagged(tags, 'volume') };
  for (let n = 1; ; n++) {
    const isSpent = (error: unknown): boolean => n < MOST_TOKENS && hasCode(error, 'IdempotentParameterMismatch');
    const ClientToken = `${token}-${n}`;
    const made = await unless(isSpent, aws.call('ec2:CreateVolume', { ...input, ...DISK_KIND, ClientToken }));
    if (made) return { ...toVolume(made), tags };
  }
}

/** EC2 gives a disk to one instance at a time. It may still be leaving its last one, or be too new. */
export async function attachDataVolume(aws: Aws, id: string, instanceId: string): Promise<void> {
  const isEarly = (error: unknown): boolean =>
    isMissing(error) || hasCode(error, 'IncorrectState', 'IncorrectInstanceState', 'VolumeInUse');
  await aws.retry(
    (error) => (isEarly(error) ? CONSISTENCY_PATIENCE_MS : 0),
    async () => {
      try {
        await aws.call('ec2:AttachVolume', { VolumeId: id, InstanceId: instanceId, Device: DATA_DEVICE });
      } catch (error) {
        // An earlier call may have worked.
        const [found] = isDenied(error) ? [] : await findVolumes(aws, { 'volume-id': [id] });
        if (found?.attachment?.instanceId !== instanceId) throw error;
      }
    },
  );
}

/** A dry run, which throws only if the caller may not attach disks. */
export async function tryAttaching(aws: Aws, id: string, instanceId: string): Promise<void> {
  const input = { VolumeId: id, InstanceId: instanceId, Device: DATA_DEVICE, DryRun: true };
  await unless((error) => !isDenied(error), aws.call('ec2:AttachVolume', input));
}

/** Makes the disk at that device outlive its instance. */
export async function keepVolume(aws: Aws, instanceId: string, device: string): Promise<void> {
  const BlockDeviceMappings = [{ DeviceName: device, Ebs: { DeleteOnTermination: false } }];
  await aws.call('ec2:ModifyInstanceAttribute', { InstanceId: instanceId, BlockDeviceMappings }, ON_FRESH_IDS);
}

/** One that EC2 is deleting already is refused for its state. */
const isGoing = (error: unknown): boolean => isMissing(error) || hasCode(error, 'IncorrectState');

export async function deleteVolume(aws: Aws, id: string): Promise<void> {
  await unless(isGoing, aws.call('ec2:DeleteVolume', { VolumeId: id }));
}

/** For a disk that a search has just shown. It may still be leaving its instance, or be too new for this call. */
export async function deleteVolumeOnceFree(aws: Aws, id: string): Promise<void> {
  const patienceWith = (error: unknown): number =>
    hasCode(error, 'VolumeInUse') ? CONSISTENCY_PATIENCE_MS : isMissing(error) ? FAULT_PATIENCE_MS : 0;
  await unless(
    isGoing,
    aws.retry(patienceWith, () => aws.call('ec2:DeleteVolume', { VolumeId: id })),
  );
}
