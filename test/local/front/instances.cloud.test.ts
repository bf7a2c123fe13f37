import type { RunInstancesRequest } from '@aws-sdk/client-ec2';
import { describe, expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../../src/base/clock.js';
import { useCloud } from '../../support/cloud.js';
import { DELAYS, makeNetwork, outcomeOf, stillCloud } from './account.js';

const cloud = useCloud();

async function setUp(subnetCidr?: string) {
  const { pass, ec2 } = await stillCloud(cloud);
  const network = await makeNetwork(cloud.ec2, subnetCidr);
  const running = async (changes: Partial<RunInstancesRequest> = {}) => {
    const id = await network.launch(changes);
    await pass(DELAYS.bootMs);
    return id;
  };
  const terminate = async (id: string) => {
    await cloud.ec2.terminateInstances({ InstanceIds: [id] });
    await pass(DELAYS.haltMs);
  };
  const search = async (Name: string, ...Values: string[]) =>
    (await ec2.describeInstances({ Filters: [{ Name, Values }] })).Reservations!.flatMap((reservation) =>
      reservation.Instances!.map((instance) => instance.InstanceId),
    );
  const stateOf = async (id: string) => (await network.instance(id)).State?.Name;
  return { ...network, pass, ec2, running, terminate, search, stateOf };
}

const onInterface = (NetworkInterfaceId: string) => ({ NetworkInterfaces: [{ DeviceIndex: 0, NetworkInterfaceId }] });

describe('states', () => {
  test('each lasts its time, and the state filter follows them', async () => {
    const { launch, pass, stateOf, search, ec2 } = await setUp();
    const id = await launch();
    await pass(DELAYS.bootMs - 1);
    expect(await search('instance-state-name', 'running')).toEqual([]);
    expect(await search('instance-state-name', 'pend*')).toEqual([id]);
    expect(await outcomeOf(ec2.stopInstances({ InstanceIds: [id] }))).toBe('IncorrectInstanceState');
    await pass(1);
    expect(await stateOf(id)).toBe('running');

    await ec2.stopInstances({ InstanceIds: [id] });
    expect(await stateOf(id)).toBe('stopping');
    expect(await outcomeOf(ec2.startInstances({ InstanceIds: [id] }))).toBe('IncorrectInstanceState');
    await pass(DELAYS.haltMs);
    expect(await stateOf(id)).toBe('stopped');

    const { TerminatingInstances } = await ec2.terminateInstances({ InstanceIds: [id] });
    expect(TerminatingInstances).toMatchObject([
      { InstanceId: id, PreviousState: { Name: 'stopped' }, CurrentState: { Name: 'shutting-down', Code: 32 } },
    ]);
  });

  test('a terminated instance loses its network at once, then its tags, and after an hour its listing', async () => {
    const { running, terminate, instance, search, pass, VpcId, ec2 } = await setUp();
    const id = await running({ TagSpecifications: [{ ResourceType: 'instance', Tags: [{ Key: 'a', Value: 'b' }] }] });
    await terminate(id);
    expect(await instance(id)).not.toHaveProperty('PrivateIpAddress');
    expect(await search('vpc-id', VpcId)).toEqual([]);
    expect(await search('tag:a', 'b')).toEqual([id]);
    expect(await outcomeOf(ec2.terminateInstances({ InstanceIds: [id] }))).toBe('ok');
    const modify = ec2.modifyInstanceAttribute({ InstanceId: id, SourceDestCheck: { Value: false } });
    expect(await outcomeOf(modify)).toBe('IncorrectInstanceState');
    await pass(30 * MINUTE);
    expect(await search('tag:a', 'b')).toEqual([]);
    expect(await search('instance-id', id)).toEqual([id]);
    await pass(HOUR);
    expect(await search('instance-id', id)).toEqual([]);
  });

  test('one protected or unknown instance makes a termination end none', async () => {
    const { running, stateOf, ec2 } = await setUp();
    const [plain, guarded] = [await running(), await running({ DisableApiTermination: true })];
    const terminate = (...InstanceIds: string[]) => outcomeOf(ec2.terminateInstances({ InstanceIds }));
    expect(await terminate(plain, guarded)).toBe('OperationNotPermitted');
    expect(await terminate(plain, 'i-0123456789abcdef0')).toBe('InvalidInstanceID.NotFound');
    expect(await stateOf(plain)).toBe('running');
    const attribute = await ec2.describeInstanceAttribute({ InstanceId: guarded, Attribute: 'disableApiTermination' });
    expect(attribute.DisableApiTermination?.Value).toBe(true);

    await ec2.modifyInstanceAttribute({ InstanceId: guarded, DisableApiTermination: { Value: false } });
    expect(await terminate(plain, guarded)).toBe('ok');
  });

  test('an instance and its interface have one source/dest check', async () => {
    const { running, instance, ec2 } = await setUp();
    const id = await running();
    await ec2.modifyInstanceAttribute({ InstanceId: id, SourceDestCheck: { Value: false } });
    const [attached] = (await instance(id)).NetworkInterfaces!;
    expect(attached?.SourceDestCheck).toBe(false);
    const { NetworkInterfaceId } = attached!;
    await ec2.modifyNetworkInterfaceAttribute({ NetworkInterfaceId, SourceDestCheck: { Value: true } });
    expect((await instance(id)).SourceDestCheck).toBe(true);
  });
});

describe('launching', () => {
  test('a full subnet gives as many as fit, and a dead instance’s address is used again', async () => {
    const { launchAll, launch, instance, terminate, pass, makeInterface } = await setUp('10.0.0.0/28');
    expect(await outcomeOf(makeInterface('10.0.0.2'))).toBe('InvalidParameterValue');
    expect(await outcomeOf(launchAll({ MinCount: 12, MaxCount: 20 }))).toBe('InsufficientFreeAddressesInSubnet');
    const ids = await launchAll({ MaxCount: 20 });
    expect(ids).toHaveLength(11);
    expect(await instance(ids[2]!)).toMatchObject({ PrivateIpAddress: '10.0.0.6', AmiLaunchIndex: 2 });
    expect(await outcomeOf(makeInterface('10.0.0.6'))).toBe('InvalidIPAddress.InUse');

    await terminate(ids[2]!);
    await pass(DELAYS.lingerMs);
    expect((await instance(await launch())).PrivateIpAddress).toBe('10.0.0.6');
  });

  test('what EC2 would refuse launches nothing and leaves nothing', async () => {
    const { launch, SubnetId } = await setUp();
    const before = await cloud.snapshot();
    const refusals: [Partial<RunInstancesRequest>, string][] = [
      [{ ImageId: 'ami-0123456789abcdef0' }, 'InvalidAMIID.NotFound'],
      [{ InstanceType: 't4g.medium' }, 'InvalidParameterValue'],
      [{ InstanceType: 't3.vast' as never }, 'InvalidParameterValue'],
      [{ InstanceType: 'mac1.metal', MinCount: 2 }, 'InvalidParameterValue'],
      [{ KeyName: 'absent' }, 'InvalidKeyPair.NotFound'],
      [{ IamInstanceProfile: { Name: 'absent' } }, 'InvalidParameterValue'],
      [{ UserData: Buffer.alloc(16_385).toString('base64') }, 'InvalidParameterValue'],
      [{ ClientToken: 'x'.repeat(65) }, 'InvalidParameterValue'],
      [{ SubnetId }, 'InvalidParameterCombination'],
      [
        { NetworkInterfaces: [{ DeviceIndex: 0, SubnetId, Groups: ['sg-0123456789abcdef0'] }] },
        'InvalidGroup.NotFound',
      ],
      [{ DryRun: true }, 'DryRunOperation'],
    ];
    for (const [changes, code] of refusals)
      expect([changes, await outcomeOf(launch(changes))]).toEqual([changes, code]);
    expect(await cloud.snapshot()).toEqual(before);
    expect(await outcomeOf(launch({ UserData: Buffer.alloc(16_384).toString('base64') }))).toBe('ok');
  });

  test('a type that the zone does not sell is unsupported', async () => {
    const { launch, VpcId, ec2 } = await setUp();
    const { Subnet } = await ec2.createSubnet({ VpcId, CidrBlock: '10.0.9.0/24', AvailabilityZone: 'us-east-1e' });
    expect(await outcomeOf(launch({ NetworkInterfaces: undefined, SubnetId: Subnet?.SubnetId }))).toBe('Unsupported');
  });

  test('Debian 13 is found by its owner and name, for both architectures', async () => {
    const { ec2 } = await stillCloud(cloud);
    const find = async (owner: string, name: string) =>
      (await ec2.describeImages({ Owners: [owner], Filters: [{ Name: 'name', Values: [name] }] })).Images;
    const arm = { Architecture: 'arm64', RootDeviceName: '/dev/xvda' };
    expect(await find('136693071363', 'debian-13-arm64-*')).toMatchObject([arm, arm]);
    expect(await find('136693071363', 'debian-13-amd64-2*')).toMatchObject([{ Architecture: 'x86_64' }, {}]);
    expect(await find('099720109477', 'debian-13-amd64-*')).toEqual([]);
  });

  test('an interface that was made first outlives its instance, with its Elastic IP', async () => {
    const { makeInterface, running, launch, terminate, instance, pass, ec2 } = await setUp();
    const NetworkInterfaceId = await makeInterface();
    const { AllocationId, PublicIp } = await ec2.allocateAddress();
    await ec2.associateAddress({ AllocationId, NetworkInterfaceId });
    const first = await running(onInterface(NetworkInterfaceId));
    expect(await outcomeOf(launch(onInterface(NetworkInterfaceId)))).toBe('InvalidNetworkInterface.InUse');
    await terminate(first);
    expect(await outcomeOf(ec2.deleteNetworkInterface({ NetworkInterfaceId }))).toBe('InvalidNetworkInterface.InUse');
    await pass(DELAYS.lingerMs);

    const free = await ec2.describeNetworkInterfaces({ Filters: [{ Name: 'status', Values: ['available'] }] });
    expect(free.NetworkInterfaces).toMatchObject([{ NetworkInterfaceId, Association: { PublicIp } }]);
    const second = await running(onInterface(NetworkInterfaceId));
    expect(await instance(second)).toMatchObject({ PublicIpAddress: PublicIp, PrivateIpAddress: '10.0.0.4' });
    expect((await ec2.describeAddresses()).Addresses).toMatchObject([{ InstanceId: second }]);
  });
});

describe('client tokens', () => {
  test('a repeat launches nothing, until the instance is terminated and the token is spent', async () => {
    const { launchAll, search, terminate } = await setUp();
    const request = { ClientToken: 'one', MaxCount: 2 };
    const ids = await launchAll(request);
    expect(await launchAll(request)).toEqual(ids);
    expect(await search('client-token', 'one')).toEqual(ids);
    expect(await outcomeOf(launchAll({ ...request, UserData: 'YQ==' }))).toBe('IdempotentParameterMismatch');
    await terminate(ids[0]!);
    expect(await outcomeOf(launchAll(request))).toBe('IdempotentInstanceTerminated');
    expect(await launchAll({ ClientToken: 'ONE' })).toHaveLength(1);
  });

  test('a token that met no capacity may be tried again, but not with another type', async () => {
    const { launch, ec2 } = await setUp();
    const lift = cloud.inject({ kind: 'capacity', instances: 0 });
    expect(await outcomeOf(launch({ ClientToken: 'one' }, ec2))).toBe('InsufficientInstanceCapacity');
    lift();
    const otherType = launch({ ClientToken: 'one', InstanceType: 't3.large' }, ec2);
    expect(await outcomeOf(otherType)).toBe('IdempotentParameterMismatch');
    expect(await outcomeOf(launch({ ClientToken: 'one' }, ec2))).toBe('ok');
  });

  test('route tables and interfaces take tokens too', async () => {
    const { VpcId, SubnetId, ec2 } = await setUp();
    const table = async () => (await ec2.createRouteTable({ VpcId, ClientToken: 'one' })).RouteTable?.RouteTableId;
    const made = async () => (await ec2.createNetworkInterface({ SubnetId, ClientToken: 'one' })).NetworkInterface;
    expect(await table()).toBe(await table());
    expect(await made()).toEqual(await made());
  });
});

describe('routes', () => {
  test('a route is a blackhole while its instance is stopped, and for good once it is terminated', async () => {
    const { running, route, podRoutes, terminate, pass, ec2, RouteTableId } = await setUp();
    const [id, other] = [await running(), await running()];
    await route(id, '10.64.4.9/24');
    expect(await podRoutes()).toMatchObject([{ DestinationCidrBlock: '10.64.4.0/24', State: 'active' }]);
    await ec2.stopInstances({ InstanceIds: [id] });
    await pass(DELAYS.haltMs);
    expect(await podRoutes()).toMatchObject([{ InstanceId: id, State: 'blackhole' }]);
    await terminate(id);
    expect((await podRoutes())[0]).not.toHaveProperty('InstanceId');
    const broken = await ec2.describeRouteTables({ Filters: [{ Name: 'route.state', Values: ['blackhole'] }] });
    expect(broken.RouteTables).toMatchObject([{ RouteTableId }]);

    expect(await outcomeOf(route(id, '10.64.5.0/24'))).toBe('IncorrectInstanceState');
    expect(await outcomeOf(route(other))).toBe('RouteAlreadyExists');
    await ec2.replaceRoute({ RouteTableId, DestinationCidrBlock: '10.64.4.0/24', InstanceId: other });
    expect(await podRoutes()).toMatchObject([{ InstanceId: other, State: 'active' }]);
  });

  test('a destination inside the VPC, and a gateway that is not attached, are refused', async () => {
    const { running, route, ec2, RouteTableId } = await setUp();
    expect(await outcomeOf(route(await running(), '10.0.7.0/24'))).toBe('InvalidParameterValue');
    const GatewayId = (await ec2.createInternetGateway()).InternetGateway?.InternetGatewayId;
    const viaGateway = ec2.createRoute({ RouteTableId, GatewayId, DestinationCidrBlock: '192.0.2.0/24' });
    expect(await outcomeOf(viaGateway)).toBe('InvalidParameterValue');
  });
});

describe('teardown', () => {
  test('nothing that is in use can be deleted, and an interface holds on after its instance', async () => {
    const { running, terminate, pass, ec2, GroupId, SubnetId, VpcId, InternetGatewayId } = await setUp();
    const id = await running();
    const attempts = async () => [
      await outcomeOf(ec2.detachInternetGateway({ VpcId, InternetGatewayId })),
      await outcomeOf(ec2.deleteSecurityGroup({ GroupId })),
      await outcomeOf(ec2.deleteSubnet({ SubnetId })),
    ];
    const refused = 'DependencyViolation';
    expect(await attempts()).toEqual([refused, refused, refused]);
    await terminate(id);
    expect(await attempts()).toEqual(['ok', refused, refused]);
    await pass(DELAYS.lingerMs);
    expect((await attempts()).slice(1)).toEqual(['ok', 'ok']);
    expect(await cloud.snapshot()).toMatchObject({ interfaces: [], volumes: [] });
  });

  test('a group that another names holds on, and a VPC is held by a group or a gateway', async () => {
    const { ec2 } = await stillCloud(cloud);
    const VpcId = (await ec2.createVpc({ CidrBlock: '10.0.0.0/16' })).Vpc?.VpcId;
    const make = async (GroupName: string) =>
      (await ec2.createSecurityGroup({ VpcId, GroupName, Description: GroupName })).GroupId;
    const [named, naming] = [await make('a'), await make('b')];
    const IpPermissions = [{ IpProtocol: '-1', UserIdGroupPairs: [{ GroupId: named }] }];
    await ec2.authorizeSecurityGroupIngress({ GroupId: naming, IpPermissions });
    expect(await outcomeOf(ec2.deleteSecurityGroup({ GroupId: named }))).toBe('DependencyViolation');
    expect(await outcomeOf(ec2.deleteVpc({ VpcId }))).toBe('DependencyViolation');
    for (const GroupId of [naming, named]) await ec2.deleteSecurityGroup({ GroupId });

    const InternetGatewayId = (await ec2.createInternetGateway()).InternetGateway?.InternetGatewayId;
    await ec2.attachInternetGateway({ VpcId, InternetGatewayId });
    expect(await outcomeOf(ec2.deleteVpc({ VpcId }))).toBe('DependencyViolation');
    await ec2.detachInternetGateway({ VpcId, InternetGatewayId });
    expect(await outcomeOf(ec2.deleteVpc({ VpcId }))).toBe('ok');
  });

  test('an Elastic IP waits for a running instance, replaces its address, and is released once', async () => {
    const { launch, pass, instance, terminate, ec2 } = await setUp();
    const { AllocationId, PublicIp } = await ec2.allocateAddress();
    const InstanceId = await launch();
    expect(await outcomeOf(ec2.associateAddress({ AllocationId, InstanceId }))).toBe('IncorrectInstanceState');
    await pass(DELAYS.bootMs);
    await ec2.associateAddress({ AllocationId, InstanceId });
    expect((await instance(InstanceId)).PublicIpAddress).toBe(PublicIp);
    expect(await outcomeOf(ec2.releaseAddress({ AllocationId }))).toBe('InvalidIPAddress.InUse');
    await terminate(InstanceId);
    await pass(DELAYS.lingerMs);
    expect(await outcomeOf(ec2.releaseAddress({ AllocationId }))).toBe('ok');
    expect(await outcomeOf(ec2.releaseAddress({ AllocationId }))).toBe('AuthFailure');
  });
});
