import type { ResourceType } from '@aws-sdk/client-ec2';
import type { TestCloud } from '../../support/cloud.js';

// A cluster whose name begins with ours, which also has the tags of an EKS cluster with our very name.
const Tags = Object.entries({
  Name: 'kube-up',
  'kubernetes.io/cluster/kube-up': 'owned',
  'kube-up.dev/cluster': 'kube-up-eu',
  'kube-up.dev/role': 'minion',
  'kube-up.dev/group': 'default',
}).map(([Key, Value]) => ({ Key, Value }));

const tagged = (...types: ResourceType[]) => ({
  TagSpecifications: types.map((ResourceType) => ({ ResourceType, Tags })),
});

/** Puts things in the account that look like the cluster's, and are idle enough to be deleted. */
export async function addStrangers(cloud: TestCloud) {
  const { ec2, ssm } = cloud;
  await ec2.createVpc({ CidrBlock: '10.0.0.0/16', ...tagged('vpc') });
  await ec2.createInternetGateway(tagged('internet-gateway'));
  await ec2.allocateAddress(tagged('elastic-ip'));
  await ec2.createVolume({ AvailabilityZone: `${cloud.region}a`, Size: 8, ...tagged('volume') });
  await ssm.putParameter({ Name: '/kube-up/kube-up-eu/lock/1', Value: 'theirs', Type: 'String' });
  const machine = { ImageId: 'ami-0deb13a0d64000002', InstanceType: 't3.nano', MinCount: 1, MaxCount: 1 } as const;
  await ec2.runInstances({ ...machine, ...tagged('instance') });
}
