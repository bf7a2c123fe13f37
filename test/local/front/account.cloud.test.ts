import { paginateDescribeVpcs } from '@aws-sdk/client-ec2';
import { STS } from '@aws-sdk/client-sts';
import { describe, expect, test } from 'vitest';
import { startEmulator } from '../../../src/local/emulator.js';
import { startFront } from '../../../src/local/front/index.js';
import { clientsFor, useCloud } from '../../support/cloud.js';
import { DEBIAN_AMD64, DELAYS, makeNetwork, outcomeOf, stillCloud } from './account.js';

const cloud = useCloud();
const CidrBlock = '10.0.0.0/16';
const TAG = { Key: 'team', Value: 'a & <b>' };
const BY_TAG = { Filters: [{ Name: 'tag:team', Values: [TAG.Value] }] };
const TAGGED_VPC = { CidrBlock, TagSpecifications: [{ ResourceType: 'vpc' as const, Tags: [TAG] }] };

async function repeat<T>(times: number, work: (n: number) => Promise<T>) {
  const results: T[] = [];
  for (let n = 0; n < times; n++) results.push(await work(n));
  return results;
}

describe('late visibility', () => {
  test('a new id comes and goes, and then stays', async () => {
    const { ec2, pass } = await stillCloud(cloud, { visibleAfterMs: 2000 });
    const VpcId = (await ec2.createVpc(TAGGED_VPC)).Vpc!.VpcId!;
    const looks = () => repeat(4, () => outcomeOf(ec2.describeVpcs({ VpcIds: [VpcId] })));
    expect(await looks()).toEqual(['InvalidVpcID.NotFound', 'InvalidVpcID.NotFound', 'ok', 'InvalidVpcID.NotFound']);
    await pass(2000);
    expect(await looks()).toEqual(['ok', 'ok', 'ok', 'ok']);
  });

  test('on request, what a call made is unknown to every call, or to searches alone', async () => {
    const { ec2, pass } = await stillCloud(cloud);
    const { launch } = await makeNetwork(cloud.ec2);
    cloud.inject({ kind: 'invisible', action: 'CreateVpc', lagMs: 10_000 });
    cloud.inject({ kind: 'invisible', action: 'RunInstances', lagMs: 10_000, onlySearches: true });
    const VpcId = (await ec2.createVpc(TAGGED_VPC)).Vpc?.VpcId;
    const id = await launch({}, ec2);
    const seen = async () => [
      await outcomeOf(ec2.createRouteTable({ VpcId })),
      (await ec2.describeVpcs(BY_TAG)).Vpcs?.length,
      await outcomeOf(ec2.describeInstances({ InstanceIds: [id] })),
      (await ec2.describeInstances()).Reservations?.length,
    ];
    await pass(9999);
    expect(await repeat(3, seen)).toEqual(Array(3).fill(['InvalidVpcID.NotFound', 0, 'ok', 0]));
    await pass(1);
    expect(await seen()).toEqual(['ok', 1, 'ok', 1]);
  });

  test('a new tag is late too', async () => {
    const { ec2, pass } = await stillCloud(cloud, { visibleAfterMs: 2000 });
    const VpcId = (await cloud.ec2.createVpc({ CidrBlock })).Vpc!.VpcId!;
    await ec2.createTags({ Resources: [VpcId], Tags: [TAG] });
    expect((await ec2.describeVpcs(BY_TAG)).Vpcs).toEqual([]);
    expect((await ec2.describeVpcs({ VpcIds: [VpcId] })).Vpcs).toMatchObject([{ Tags: [] }]);
    await pass(2000);
    expect((await ec2.describeVpcs(BY_TAG)).Vpcs).toMatchObject([{ Tags: [TAG] }]);
  });
});

test('a search begins with an empty page', async () => {
  const { ec2, ssm } = await stillCloud(cloud, { emptyPages: true });
  await ec2.createVpc(TAGGED_VPC);
  const sizes = [];
  for await (const page of paginateDescribeVpcs({ client: ec2 }, { ...BY_TAG })) sizes.push(page.Vpcs?.length ?? 0);
  expect(sizes).toEqual([0, 1]);

  await ssm.putParameter({ Name: '/a/b', Value: 'c', Type: 'String' });
  const { Parameters, NextToken } = await ssm.getParametersByPath({ Path: '/a' });
  expect(Parameters).toEqual([]);
  expect((await ssm.getParametersByPath({ Path: '/a', NextToken })).Parameters).toHaveLength(1);
});

describe('limits', () => {
  test('RunInstances has a bucket of 5, which gains 2 a second and is its own', async () => {
    const { ec2, pass } = await stillCloud(cloud);
    const { launch } = await makeNetwork(cloud.ec2);
    const accepted = async () => (await repeat(7, () => outcomeOf(launch({}, ec2)))).filter((each) => each === 'ok');
    expect(await accepted()).toHaveLength(5);
    await expect(launch({}, ec2)).rejects.toMatchObject({
      name: 'RequestLimitExceeded',
      $metadata: { httpStatusCode: 503 },
    });
    expect(await outcomeOf(ec2.describeVpcs())).toBe('ok');
    await pass(1000);
    expect(await accepted()).toHaveLength(2);
  });

  test('other changes have a bucket of 50, and reads one of 100', async () => {
    const { ec2 } = await stillCloud(cloud);
    const changes = await repeat(51, () => outcomeOf(ec2.deleteVpc({ VpcId: 'vpc-1', DryRun: true })));
    const reads = await repeat(101, () => outcomeOf(ec2.describeImages({ ImageIds: [DEBIAN_AMD64] })));
    expect([changes, reads].map((outcomes) => outcomes.indexOf('RequestLimitExceeded'))).toEqual([50, 100]);
  });

  test('filters, pages, tags and group names', async () => {
    const { ec2 } = await stillCloud(cloud);
    const filtered = (...Values: string[]) => outcomeOf(ec2.describeVpcs({ Filters: [{ Name: 'vpc-id', Values }] }));
    const group = (GroupName: string, Description: string) =>
      outcomeOf(ec2.createSecurityGroup({ GroupName, Description }));
    expect(await filtered(...Array<string>(200).fill('x'.repeat(255)))).toBe('ok');
    expect(await filtered(...Array<string>(201).fill('x'))).toBe('FilterLimitExceeded');
    expect(await filtered('x'.repeat(256))).toBe('FilterLimitExceeded');
    expect(await outcomeOf(ec2.describeVpcs({ VpcIds: ['vpc-1'], MaxResults: 5 }))).toBe('InvalidParameterCombination');
    expect([
      await outcomeOf(ec2.describeRouteTables({ MaxResults: 101 })),
      await outcomeOf(ec2.createTags({ Resources: ['vpc-1'], Tags: [{ Key: 'a', Value: 'x'.repeat(257) }] })),
      await group('sg-nodes', 'Nodes'),
      await group('nodes', "The cluster's nodes"),
    ]).toEqual(Array(4).fill('InvalidParameterValue'));
  });

  test('five VPCs and five Elastic IPs, and a delete makes room', async () => {
    const { ec2 } = await stillCloud(cloud);
    const [first] = await repeat(5, () => ec2.createVpc({ CidrBlock }));
    expect(await outcomeOf(ec2.createVpc({ CidrBlock }))).toBe('VpcLimitExceeded');
    await ec2.deleteVpc({ VpcId: first?.Vpc?.VpcId });
    expect(await outcomeOf(ec2.createVpc({ CidrBlock }))).toBe('ok');
    expect((await repeat(6, () => outcomeOf(ec2.allocateAddress()))).slice(4)).toEqual(['ok', 'AddressLimitExceeded']);
  });

  test('a blackhole still counts against the route quota', async () => {
    const { ec2, pass } = await stillCloud(cloud);
    const { launchAll, route, RouteTableId } = await makeNetwork(cloud.ec2);
    const [dead = '', alive = ''] = await launchAll({ MaxCount: 2 });
    await pass(DELAYS.bootMs);
    cloud.inject({ kind: 'quota', name: 'routes', limit: 2 });
    await route(dead, '10.64.4.0/24', ec2);
    await ec2.terminateInstances({ InstanceIds: [dead] });
    await pass(DELAYS.haltMs);
    expect(await outcomeOf(route(alive, '10.64.5.0/24', ec2))).toBe('RouteLimitExceeded');
    await ec2.deleteRoute({ RouteTableId, DestinationCidrBlock: '10.64.4.0/24' });
    expect(await outcomeOf(route(alive, '10.64.5.0/24', ec2))).toBe('ok');
  });

  test('SSM limits a value’s size, the rate of writes, and the reuse of a name', async () => {
    const { ssm, pass, clock } = await stillCloud(cloud);
    const put = (Name: string, Value = 'x') => outcomeOf(ssm.putParameter({ Name, Value, Type: 'SecureString' }));
    expect([await put('/a', 'é'.repeat(2049)), await put('/a', 'x'.repeat(4096))]).toEqual([
      'ValidationException',
      'ok',
    ]);
    expect([await put('/a'), await put('/b')]).toEqual(['ParameterAlreadyExists', 'ThrottlingException']);
    expect((await ssm.getParameter({ Name: '/a' })).Parameter?.LastModifiedDate).toEqual(new Date(clock.now()));
    expect(await outcomeOf(ssm.getParametersByPath({ Path: '/', MaxResults: 11 }))).toBe('ValidationException');
    await ssm.deleteParameters({ Names: ['/a', '/b'] });
    await pass(29_999);
    expect([await put('/a'), await put('/b')]).toEqual(['TooManyUpdates', 'ok']);
    await pass(1);
    expect(await put('/a')).toBe('ok');
  });
});

describe('faults', () => {
  const ownVpcs = async () => (await cloud.ec2.describeVpcs(BY_TAG)).Vpcs?.length;

  test('a lost reply has acted, and a server error has only if asked', async () => {
    const { ec2 } = await stillCloud(cloud);
    cloud.inject({ kind: 'server-error', times: 1 });
    expect([await outcomeOf(ec2.createVpc(TAGGED_VPC)), await ownVpcs()]).toEqual(['InternalError', 0]);
    cloud.inject({ kind: 'server-error', times: 1, afterActing: true });
    expect([await outcomeOf(ec2.createVpc(TAGGED_VPC)), await ownVpcs()]).toEqual(['InternalError', 1]);
    cloud.inject({ kind: 'drop-reply', times: 1 });
    expect([await outcomeOf(ec2.createVpc(TAGGED_VPC)), await ownVpcs()]).toEqual(['ECONNRESET', 2]);
    expect(cloud.calls.map(({ outcome }) => outcome)).toEqual(['InternalError', 'InternalError', 'dropped']);
  });

  test('a fault strikes only the calls and the time that it names', async () => {
    const { ec2, pass } = await stillCloud(cloud);
    cloud.inject({ kind: 'deny', action: 'DescribeVpcs', skip: 1, forMs: 5000 });
    const look = () => outcomeOf(ec2.describeVpcs());
    expect(await repeat(2, look)).toEqual(['ok', 'UnauthorizedOperation']);
    expect(await outcomeOf(ec2.describeSubnets())).toBe('ok');
    await pass(5000);
    expect(await look()).toBe('ok');
  });

  test('each service says in its own way that the credentials have expired', async () => {
    const { ec2, ssm } = await stillCloud(cloud);
    const sts = new STS({
      endpoint: cloud.endpoint,
      region: cloud.region,
      credentials: cloud.credentials,
      maxAttempts: 1,
    });
    expect((await sts.getCallerIdentity()).Account).toBe('123456789012');
    cloud.inject({ kind: 'expired-credentials' });
    const calls = [ec2.describeVpcs(), ssm.getParameter({ Name: '/a' }), sts.getCallerIdentity()];
    expect(await Promise.all(calls.map(outcomeOf))).toEqual([
      'RequestExpired',
      'ExpiredTokenException',
      'ExpiredToken',
    ]);
  });

  test('capacity and the vCPU quota cut a launch short, then refuse it', async () => {
    const { ec2 } = await stillCloud(cloud);
    const { launchAll } = await makeNetwork(cloud.ec2);
    cloud.inject({ kind: 'capacity', instances: 2, instanceType: 't3.medium' });
    cloud.inject({ kind: 'quota', name: 'vcpus', limit: 7 });
    expect(await outcomeOf(launchAll({ MaxCount: 4 }, ec2))).toBe('VcpuLimitExceeded');
    expect(await launchAll({ MaxCount: 3 }, ec2)).toHaveLength(2);
    expect(await outcomeOf(launchAll({}, ec2))).toBe('InsufficientInstanceCapacity');
    expect(await launchAll({ MaxCount: 3, InstanceType: 't3.large' }, ec2)).toHaveLength(1);
    expect(await outcomeOf(launchAll({ InstanceType: 't3.large' }, ec2))).toBe('VcpuLimitExceeded');
  });

  test('a pending instance is killed, or never runs', async () => {
    const { ec2, pass } = await stillCloud(cloud);
    const { launchAll, instance } = await makeNetwork(cloud.ec2);
    cloud.inject({ kind: 'kill-pending', times: 1 });
    cloud.inject({ kind: 'stuck-pending', times: 1 });
    const ids = await launchAll({ MaxCount: 3 }, ec2);
    await pass(DELAYS.bootMs + DELAYS.haltMs);
    expect(await Promise.all(ids.map(instance))).toMatchObject([
      { State: { Name: 'terminated' }, StateReason: { Code: 'Server.InternalError' } },
      { State: { Name: 'pending' } },
      { State: { Name: 'running' } },
    ]);
  });

  test('another process asks over HTTP, and is told of its mistakes', async () => {
    const { ec2 } = await stillCloud(cloud);
    const ask = (method: string, path: string, body?: object, headers = {}) =>
      fetch(`${cloud.endpoint}/_kube-up/${path}`, { method, headers, body: JSON.stringify(body) });
    await ask('POST', 'faults', { kind: 'error', code: 'PendingVerification' });
    expect(await outcomeOf(ec2.describeVpcs())).toBe('PendingVerification');
    await ask('DELETE', 'faults');
    expect((await ask('POST', 'faults', { kind: 'deny' }, { origin: 'http://localhost' })).status).toBe(403);
    expect(await (await ask('POST', 'faults', { kind: 'deny', acton: 'x' })).text()).toContain('acton');
    expect((await ask('POST', 'interruptions', { instanceId: 'i-1' })).status).toBe(400);
    expect(await outcomeOf(ec2.describeVpcs())).toBe('ok');
  });
});

test('a request that is not signed does nothing', async () => {
  const reply = await fetch(cloud.endpoint, { method: 'POST', body: `Action=CreateVpc&CidrBlock=${CidrBlock}` });
  expect(reply.status).toBe(401);
  expect((await cloud.snapshot()).vpcs).toMatchObject([{ IsDefault: true }]);
});

test('an emulator that cannot start, or has died, is named as the cause', async () => {
  await expect(startEmulator({ program: '/nonexistent/moto_server' })).rejects.toThrow(/emulator stopped.*ENOENT/s);

  let told: Error | undefined;
  const emulator = await startEmulator({ program: 'moto_server', onExit: (error) => (told = error) });
  const front = await startFront({ emulator: emulator.endpoint });
  process.kill(emulator.pid, 'SIGKILL');
  await expect.poll(() => told?.message).toContain('SIGKILL');
  await expect(clientsFor(front.endpoint).ec2.describeVpcs()).rejects.toThrow(`${emulator.endpoint} does not answer`);
  await front.close();
});
