// The three ways in which the tests of `check` break a local cluster.
import type { EC2 } from '@aws-sdk/client-ec2';
import { systemClock } from '../../src/base/clock.js';
import { done, notYet } from '../../src/base/wait.js';
import { DaemonSet, RESOLVERS } from '../../src/install/dns-plan.js';
import { ifPresent, type KubeApi, waitOnCluster } from '../../src/kube/index.js';

export async function deleteRoute(ec2: EC2, DestinationCidrBlock: string) {
  const { RouteTables } = await ec2.describeRouteTables({});
  const table = RouteTables!.find(({ Routes }) =>
    Routes!.some((route) => route.DestinationCidrBlock === DestinationCidrBlock),
  );
  await ec2.deleteRoute({ RouteTableId: table!.RouteTableId, DestinationCidrBlock });
}

export async function closeGamePorts(ec2: EC2, IpProtocol: 'udp' | 'tcp') {
  const { SecurityGroups } = await ec2.describeSecurityGroups({});
  const { GroupId } = SecurityGroups!.find(({ GroupName }) => GroupName!.endsWith('-minion'))!;
  const IpPermissions = [{ IpProtocol, FromPort: 7000, ToPort: 8000, IpRanges: [{ CidrIp: '0.0.0.0/0' }] }];
  await ec2.revokeSecurityGroupIngress({ GroupId, IpPermissions });
}

export async function removeResolvers(api: KubeApi) {
  await api.delete(DaemonSet, RESOLVERS, { propagationPolicy: 'Foreground' });
  await waitOnCluster('the resolvers to stop', { clock: systemClock }, async () =>
    (await ifPresent(api.get(DaemonSet, RESOLVERS))) ? notYet('they are stopping') : done(undefined),
  );
}
