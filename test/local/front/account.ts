import type { EC2, RunInstancesRequest } from '@aws-sdk/client-ec2';
import { clientsFor, type CloudOptions, type TestCloud } from '../../support/cloud.js';
import { VirtualClock } from '../../support/virtual-clock.js';

export const DEBIAN_AMD64 = 'ami-0deb13a0d64000002';

export const DELAYS = { bootMs: 8000, haltMs: 4000, lingerMs: 3000 };

/** The code that a call is refused with, or `ok`. */
export const outcomeOf = (call: Promise<unknown>) =>
  call.then(
    () => 'ok',
    (error: Error & { code?: string }) =>
      error.name === 'Error' || error.name === 'TimeoutError' ? error.code : error.name,
  );

/** A VPC with one public subnet and one group, and short ways to use them. */
export async function makeNetwork(ec2: EC2, subnetCidr = '10.0.0.0/24') {
  const VpcId = (await ec2.createVpc({ CidrBlock: '10.0.0.0/16' })).Vpc!.VpcId!;
  const { Subnet } = await ec2.createSubnet({ VpcId, CidrBlock: subnetCidr, AvailabilityZone: 'us-east-1a' });
  const SubnetId = Subnet!.SubnetId!;
  const InternetGatewayId = (await ec2.createInternetGateway()).InternetGateway!.InternetGatewayId!;
  await ec2.attachInternetGateway({ VpcId, InternetGatewayId });
  const RouteTableId = (await ec2.createRouteTable({ VpcId })).RouteTable!.RouteTableId!;
  await ec2.associateRouteTable({ RouteTableId, SubnetId });
  await ec2.createRoute({ RouteTableId, DestinationCidrBlock: '0.0.0.0/0', GatewayId: InternetGatewayId });
  const GroupId = (await ec2.createSecurityGroup({ VpcId, GroupName: 'nodes', Description: 'Nodes' })).GroupId!;

  const request = (changes: Partial<RunInstancesRequest> = {}): RunInstancesRequest => ({
    ImageId: DEBIAN_AMD64,
    InstanceType: 't3.medium',
    MinCount: 1,
    MaxCount: 1,
    NetworkInterfaces: [{ DeviceIndex: 0, SubnetId, Groups: [GroupId], AssociatePublicIpAddress: true }],
    ...changes,
  });
  const launchAll = async (changes: Partial<RunInstancesRequest> = {}, client = ec2) =>
    (await client.runInstances(request(changes))).Instances!.map((instance) => instance.InstanceId!);

  return {
    VpcId,
    SubnetId,
    InternetGatewayId,
    RouteTableId,
    GroupId,
    launchAll,
    launch: async (changes: Partial<RunInstancesRequest> = {}, client = ec2) => (await launchAll(changes, client))[0]!,
    instance: async (id: string) =>
      (await ec2.describeInstances({ InstanceIds: [id] })).Reservations![0]!.Instances![0]!,
    route: (InstanceId: string, DestinationCidrBlock = '10.64.4.0/24', client = ec2) =>
      client.createRoute({ RouteTableId, InstanceId, DestinationCidrBlock }),
    podRoutes: async () =>
      (await ec2.describeRouteTables({ RouteTableIds: [RouteTableId] })).RouteTables![0]!.Routes!.filter(
        (route) => !route.GatewayId,
      ),
    makeInterface: async (PrivateIpAddress?: string) =>
      (await ec2.createNetworkInterface({ SubnetId, Groups: [GroupId], PrivateIpAddress })).NetworkInterface!
        .NetworkInterfaceId!,
  };
}

/**
 * Restarts the front on a clock that only the test moves, with no lag and no empty pages unless it asks.
 * The clients that it returns are a user's, where `cloud.ec2` is the inspector's.
 */
export async function stillCloud(cloud: TestCloud, options: CloudOptions = {}) {
  const clock = new VirtualClock();
  await cloud.reset({ clock, visibleAfterMs: 0, emptyPages: false, ...DELAYS, ...options });
  const pass = async (ms: number) => {
    await clock.advance(ms);
    // The front answers this only once it has recorded what fell due.
    await cloud.ec2.describeImages({ ImageIds: [DEBIAN_AMD64] });
  };
  return { clock, pass, ...clientsFor(cloud.endpoint, 'testing') };
}
