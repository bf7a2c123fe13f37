import type { _InstanceType, EbsBlockDevice, RunInstancesRequest } from '@aws-sdk/client-ec2';
import { SECOND } from '../base/clock.js';
import { messageOf, UsageError } from '../base/errors.js';
import type { Image } from './catalog.js';
import { type Aws, FAULT_PATIENCE_MS } from './client.js';
import { hasCode, isBeyondFreePlan, isMissing } from './errors.js';
import { type Instance, toInstance } from './instances.js';
import { tagged, type Tags } from './tags.js';
import { DATA_DEVICE, DISK_KIND } from './volumes.js';

export interface LaunchRequest {
  /** A repeat with the same token and request launches nothing more. */
  readonly token: string;
  /** As many as fit are launched, up to this many. */
  readonly count: number;
  readonly type: string;
  readonly image: Image;
  readonly diskGb: number;
  /** A second, blank disk, which outlives the instance. */
  readonly dataDiskGb?: number;
  readonly spot: boolean;
  readonly terminationProtection: boolean;
  /** An interface made beforehand, or where to make one with a public address. */
  readonly network: { readonly interfaceId: string } | { readonly subnetId: string; readonly groupId: string };
  readonly userData: Buffer;
  readonly keyName: string | undefined;
  readonly instanceProfile: string | undefined;
  readonly tags: Tags;
}

export interface TrialLaunch extends Pick<LaunchRequest, 'type' | 'image' | 'instanceProfile'> {
  readonly isMaster: boolean;
  /** When absent, the account's default VPC serves. */
  readonly subnetId: string | undefined;
}

const TRIAL_WITHIN_MS = 5 * SECOND;
const FRESH_PROFILE_MS = 15 * SECOND;
const FREE_PLAN_TYPES = { amd64: 'c7i-flex.large', arm64: 't4g.small' };

// A new profile takes some seconds to reach EC2, and only the message tells that from any other bad value.
export const isUnknownProfile = (error: unknown): boolean =>
  hasCode(error, 'InvalidParameterValue') && messageOf(error).includes('IAM Instance Profile');

/** A master that has launched keeps its type, so --master-type is named only while it has not. */
function freePlanRemedy(isMaster: boolean, { arch }: Image): string {
  const type = FREE_PLAN_TYPES[arch];
  const flags = `${isMaster ? `--master-type ${type} ` : ''}--instance-type ${type} --minions 1`;
  return `Move it to the paid plan, or add these to up: ${flags}. A group in kube-up.yaml needs that type too.`;
}

export async function runInstances(aws: Aws, request: LaunchRequest): Promise<Instance[]> {
  const { Instances = [] } = await aws
    .retry(
      (error) => (isUnknownProfile(error) ? FAULT_PATIENCE_MS : 0),
      () => aws.call('ec2:RunInstances', toInput(request), { notYet: isNetworkBehind }),
    )
    .catch((error: unknown) => {
      const isMaster = 'interfaceId' in request.network;
      throw isBeyondFreePlan(error) ? error.withRemedy(freePlanRemedy(isMaster, request.image)) : error;
    });
  // The reply may leave out the tags that the instances have.
  return Instances.map((instance) => ({ ...toInstance(instance), tags: request.tags }));
}

/** A dry run, which throws if EC2 refuses the profile or the plan refuses the type. Any other answer proves nothing. */
export async function tryLaunch(aws: Aws, trial: TrialLaunch): Promise<void> {
  const { type, image, instanceProfile, subnetId, isMaster } = trial;
  const input = { ...machineOf({ type, image, instanceProfile, count: 1 }), DryRun: true, SubnetId: subnetId };
  const ask = async (): Promise<void> => {
    const answer = await aws
      .with({ patienceMs: 0 })
      .briefly(TRIAL_WITHIN_MS, (brief) => brief.call('ec2:RunInstances', input).catch((error: unknown) => error));
    if (isBeyondFreePlan(answer)) {
      throw new UsageError(`The account is on AWS's Free plan, which does not launch ${type}.`, {
        remedy: freePlanRemedy(isMaster, image),
      });
    }
    if (isUnknownProfile(answer)) throw answer;
  };
  await aws
    .retry((error) => (isUnknownProfile(error) ? FRESH_PROFILE_MS : 0), ask)
    .catch((cause: unknown) => {
      if (!isUnknownProfile(cause)) throw cause;
      throw new UsageError(`EC2 knows no instance profile named ${JSON.stringify(instanceProfile)}.`, {
        cause,
        remedy: "Give --instance-profile the profile's name, which may differ from its role's, or leave it out.",
      });
    });
}

const isNetworkBehind = (error: unknown): boolean =>
  hasCode(error, 'InvalidNetworkInterface.InUse') ||
  (isMissing(error) && !hasCode(error, 'InvalidAMIID.NotFound', 'InvalidKeyPair.NotFound'));

function machineOf(request: Pick<LaunchRequest, 'count' | 'type' | 'image' | 'instanceProfile'>): RunInstancesRequest {
  return {
    MinCount: 1,
    MaxCount: request.count,
    InstanceType: request.type as _InstanceType,
    ImageId: request.image.id,
    IamInstanceProfile: request.instanceProfile ? { Name: request.instanceProfile } : undefined,
    MetadataOptions: {
      HttpEndpoint: 'enabled',
      HttpTokens: 'required',
      // With one hop, the metadata service's tokens never reach a pod.
      HttpPutResponseHopLimit: 1,
      // An account's defaults may turn this on, and EC2 then refuses the slash in our tag keys.
      InstanceMetadataTags: 'disabled',
    },
  };
}

const disk = (VolumeSize: number, DeleteOnTermination: boolean): EbsBlockDevice => ({
  VolumeSize,
  ...DISK_KIND,
  DeleteOnTermination,
});

function toInput(request: LaunchRequest): RunInstancesRequest {
  const { network, image, tags } = request;
  const hasInterface = 'interfaceId' in network;
  return {
    ...machineOf(request),
    ClientToken: request.token,
    UserData: request.userData.toString('base64'),
    KeyName: request.keyName,
    DisableApiTermination: request.terminationProtection || undefined,
    BlockDeviceMappings: [
      { DeviceName: image.rootDevice, Ebs: disk(request.diskGb, true) },
      ...(request.dataDiskGb ? [{ DeviceName: DATA_DEVICE, Ebs: disk(request.dataDiskGb, false) }] : []),
    ],
    NetworkInterfaces: [
      hasInterface
        ? { DeviceIndex: 0, NetworkInterfaceId: network.interfaceId }
        : {
            DeviceIndex: 0,
            SubnetId: network.subnetId,
            Groups: [network.groupId],
            AssociatePublicIpAddress: true,
            DeleteOnTermination: true,
          },
    ],
    InstanceMarketOptions: request.spot
      ? { MarketType: 'spot', SpotOptions: { SpotInstanceType: 'one-time', InstanceInterruptionBehavior: 'terminate' } }
      : undefined,
    // EC2 refuses tags for a kind of resource that the call does not create.
    TagSpecifications: [
      ...tagged(tags, 'instance', 'volume'),
      ...(hasInterface ? [] : tagged(tags, 'network-interface')),
      ...(request.spot ? tagged(tags, 'spot-instances-request') : []),
    ],
  };
}
