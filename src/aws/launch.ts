import type { _InstanceType, RunInstancesRequest } from '@aws-sdk/client-ec2';
import { messageOf } from '../base/errors.js';
import type { Image } from './catalog.js';
import { type Aws, FAULT_PATIENCE_MS } from './client.js';
import { hasCode, isMissing } from './errors.js';
import { type Instance, toInstance } from './instances.js';
import { tagged, type Tags } from './tags.js';

export interface LaunchRequest {
  /** A repeat with the same token and request launches nothing more. */
  readonly token: string;
  /** As many as fit are launched, up to this many. */
  readonly count: number;
  readonly type: string;
  readonly image: Image;
  readonly diskGb: number;
  readonly spot: boolean;
  readonly terminationProtection: boolean;
  /** An interface made beforehand, or where to make one with a public address. */
  readonly network: { readonly interfaceId: string } | { readonly subnetId: string; readonly groupId: string };
  readonly userData: Buffer;
  readonly keyName: string | undefined;
  readonly instanceProfile: string | undefined;
  readonly tags: Tags;
}

export async function runInstances(aws: Aws, request: LaunchRequest): Promise<Instance[]> {
  // A new profile takes some seconds to reach EC2, and only the message tells that from any other bad value.
  const isFreshProfile = (error: unknown): boolean =>
    hasCode(error, 'InvalidParameterValue') && messageOf(error).includes('IAM Instance Profile');
  const { Instances = [] } = await aws.retry(
    (error) => (isFreshProfile(error) ? FAULT_PATIENCE_MS : 0),
    () => aws.call('ec2:RunInstances', toInput(request), { notYet: isNetworkBehind }),
  );
  // The reply may leave out the tags that the instances have.
  return Instances.map((instance) => ({ ...toInstance(instance), tags: request.tags }));
}

const isNetworkBehind = (error: unknown): boolean =>
  hasCode(error, 'InvalidNetworkInterface.InUse') ||
  (isMissing(error) && !hasCode(error, 'InvalidAMIID.NotFound', 'InvalidKeyPair.NotFound'));

function toInput(request: LaunchRequest): RunInstancesRequest {
  const { network, image, tags } = request;
  const hasInterface = 'interfaceId' in network;
  return {
    ClientToken: request.token,
    MinCount: 1,
    MaxCount: request.count,
    InstanceType: request.type as _InstanceType,
    ImageId: image.id,
    UserData: request.userData.toString('base64'),
    KeyName: request.keyName,
    IamInstanceProfile: request.instanceProfile ? { Name: request.instanceProfile } : undefined,
    DisableApiTermination: request.terminationProtection || undefined,
    // With one hop, the metadata service's tokens never reach a pod.
    MetadataOptions: { HttpEndpoint: 'enabled', HttpTokens: 'required', HttpPutResponseHopLimit: 1 },
    BlockDeviceMappings: [
      {
        DeviceName: image.rootDevice,
        Ebs: { VolumeSize: request.diskGb, VolumeType: 'gp3', Encrypted: true, DeleteOnTermination: true },
      },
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
