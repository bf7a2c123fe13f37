// Clusters in a studio's VPC. proofs/matrix-vpc has the kills, and e2e/vpc.drill the packets.
import { beforeEach, expect, test } from 'vitest';
import { SECOND } from '../../../src/base/clock.js';
import { UsageError } from '../../../src/base/errors.js';
import type { GivenSettings } from '../../../src/config/index.js';
import { list } from '../../../src/provision/index.js';
import { stored } from '../../interfaces/stored.js';
import { clientsFor, useCloud } from '../../support/cloud.js';
import { codeBlocks, readPage } from '../../support/cli.js';
import { failureOf, inspector, Operator, operatorNamed, problemCodes } from '../../support/operator.js';
import { admitting, makeStudio, type Studio } from '../../support/studio-vpc.js';

const cloud = useCloud({ emptyPages: false });
let studio: Studio;
let vpc: string;

beforeEach(async () => {
  studio = await makeStudio(cloud.ec2);
  ({ vpc } = studio);
});

async function subnetsOf(name: string) {
  const { Subnets } = await cloud.ec2.describeSubnets({
    Filters: [{ Name: 'tag:kube-up.dev/cluster', Values: [name] }],
  });
  return Subnets!.map(({ CidrBlock, AvailabilityZone }) => `${CidrBlock} ${AvailabilityZone}`).sort();
}

test("a cluster's life, among routes and rules of the studio's, leaves the VPC as it was", async () => {
  await studio.launchBackend();
  await cloud.pass(10 * SECOND);
  const [me, before] = [new Operator(cloud), await studio.describe()];
  const made = await me.up({ vpc, minions: 1, tags: { team: 'games' } });
  const network = made.network!;
  expect(made.problems).toEqual([]);
  expect(made.plan.cautions).toContainEqual(expect.stringContaining(`10.128.0.0/16 through ${studio.peeringId}`));
  expect(network).toEqual({
    ...{ vpcId: vpc, ownsVpc: false, gatewayId: studio.gatewayId, routeTableId: (await me.routeTable()).RouteTableId },
    subnets: [{ id: (await me.instances('minion'))[0]!.SubnetId, zone: 'us-east-1a', cidr: '10.0.240.0/22' }],
    masterSecurityGroupId: (await me.securityGroup('master')).GroupId,
    minionSecurityGroupId: (await me.securityGroup('minion')).GroupId,
    ...{ vpcCidr: '10.0.0.0/16', nodeCidr: '10.0.240.0/21', podCidr: '10.136.0.0/13', serviceCidr: '10.97.0.0/16' },
  });
  const [RouteTableId, minions] = [network.routeTableId!, network.minionSecurityGroupId!];
  const record = (await cloud.snapshot()).parameters.find(({ Name }) => Name!.endsWith('/cluster'))!;
  // The releases that know nothing of this read up to format 4.
  expect(JSON.parse(record.Value!)).toMatchObject({ format: 5, settings: { vpc } });
  await expect(me.up({ vpc: studio.peer.VpcId })).rejects.toThrow(`made with vpc ${vpc}, which cannot become`);
  await expect(cloud.ec2.createSubnet({ VpcId: vpc, CidrBlock: '10.0.247.0/24' })).rejects.toThrow('conflicts');

  // The studio's Terraform.
  await studio.routeToPeer(RouteTableId);
  await cloud.ec2.authorizeSecurityGroupIngress(admitting(minions, studio.GroupId));
  await cloud.ec2.authorizeSecurityGroupIngress(admitting(studio.GroupId, minions));
  expect((await me.status()).problems).toEqual([]);

  await cloud.ec2.deleteRoute({ RouteTableId, DestinationCidrBlock: '0.0.0.0/0' });
  cloud.inject({ kind: 'server-error', action: 'CreateTags', times: 3 });
  expect((await me.up({ vpc, zones: 2, tags: { team: 'arena' } })).problems).toEqual([]);
  expect(await subnetsOf('kube-up')).toEqual([
    '10.0.240.0/22 us-east-1a',
    '10.0.244.0/23 us-east-1b',
    '10.0.246.0/23 us-east-1a',
  ]);
  const ways = (await me.routeTable()).Routes!.map((route) => route.VpcPeeringConnectionId ?? route.GatewayId);
  expect(ways).toEqual(expect.arrayContaining([studio.peeringId, studio.gatewayId]));

  await studio.routeToPeer(RouteTableId, '10.97.4.0/24');
  expect(problemCodes(await inspector(cloud).status())).toEqual(['range-overlap']);

  const rule = `the rule of ${studio.GroupId} (backend) that names ${minions}`;
  expect((await failureOf(me.down())).message).toBe(
    `Could not delete: Minions' security group ${minions}. In the way, and not the cluster's own: ${rule}.`,
  );
  expect(me.questions[0]!.lines).toContainEqual(expect.stringContaining(rule));
  expect(await list(me.options())).toMatchObject([{ name: 'kube-up', master: 'missing', minions: 0 }]);
  await cloud.ec2.revokeSecurityGroupIngress(admitting(studio.GroupId, minions));
  await me.down();
  expect(await studio.describe()).toEqual(before);

  const theirs = [studio.gatewayId, studio.RouteTableId, studio.GroupId, studio.SubnetId, vpc];
  const onTheirs = cloud.calls.filter(({ changing, service, params }) => {
    return changing && service === 'ec2' && theirs.some((id) => Object.values(params).includes(id));
  });
  // The last removes the rule in our own group that names theirs.
  expect(new Set(onTheirs.map(({ action }) => action))).toEqual(
    new Set(['CreateSubnet', 'CreateRouteTable', 'CreateSecurityGroup', 'CreateRoute', 'RevokeSecurityGroupIngress']),
  );
});

test('two clusters that start at once choose the same range, and the slower moves on', async () => {
  const before = await studio.describe();
  const [eu, us] = ['eu', 'us'].map((name) => operatorNamed(name, cloud));
  // So that neither has a subnet before both have chosen.
  cloud.inject({ kind: 'error', code: 'RequestLimitExceeded', action: 'CreateSubnet', forMs: 20 * SECOND });
  const reports = await Promise.all([
    eu!.up({ name: 'eu', vpc, minions: 0, zones: 2 }),
    us!.up({ name: 'us', vpc, minions: 0, zones: 3 }),
  ]);
  expect([...eu!.notices, ...us!.notices]).toContainEqual(expect.stringContaining('10.0.240.0/22 is no longer free'));
  expect(reports.map(({ network }) => `${network!.nodeCidr} ${network!.podCidr}`).sort()).toEqual([
    '10.0.232.0/21 10.144.0.0/13',
    '10.0.240.0/21 10.136.0.0/13',
  ]);
  for (const { problems, network, nodes } of reports) {
    expect([problems, nodes[0]!.privateIp]).toEqual([[], network!.nodeCidr.replace('0/21', '4')]);
  }
  const { down, status } = inspector(cloud);
  await down({ settings: { name: 'eu' } });
  expect(await status({ name: 'us' })).toMatchObject({ problems: [], network: reports[1].network });
  await down({ settings: { name: 'us' } });
  expect(await studio.describe()).toEqual(before);
});

test('the subnets that are still to be made count as room for minions', async () => {
  const me = inspector(cloud);
  await me.up({ vpc, nodeCidr: '10.0.200.0/26', zones: 2, minions: 0 });
  const more = (minions: number) => me.up({ zones: 3, minions }, { dryRun: true });
  // The subnets have 27, 11 and 11 addresses, and each keeps one for a master.
  expect((await more(46)).plan.changes).toContainEqual({
    action: 'create',
    what: expect.stringMatching(/^46 minions/),
  });
  await expect(more(47)).rejects.toThrow('46 free addresses, and this needs 47');
});

test('what the studio puts in a held range is reported, and stops a new zone but nothing else', async () => {
  const [me, { ec2 }] = [inspector(cloud), cloud];
  await me.up({ vpc, minions: 0 });
  const { Subnets } = await ec2.describeSubnets({ Filters: [{ Name: 'tag:kube-up.dev/holds', Values: ['1'] }] });
  const { SubnetId, CidrBlock } = Subnets![0]!;
  const { NetworkInterfaceId } = (await ec2.createNetworkInterface({ SubnetId })).NetworkInterface!;
  await expect(me.up({ zones: 2 })).rejects.toThrow(`a network interface in ${SubnetId} is in the way`);
  const report = await me.status();
  expect([problemCodes(report), report.zones]).toEqual([['range-overlap'], ['us-east-1a']]);
  expect((await me.down({ dryRun: true })).plan.cautions).toContainEqual(expect.stringContaining(NetworkInterfaceId!));
  await ec2.deleteNetworkInterface({ NetworkInterfaceId });

  // The zone is stored and the holder gone, and then the studio is quicker.
  cloud.inject({ kind: 'deny', action: 'CreateSubnet', times: 1 });
  await failureOf(new Operator(cloud).up({ zones: 2 }));
  const theirs = (await ec2.createSubnet({ VpcId: vpc, CidrBlock })).Subnet!.SubnetId!;
  await cloud.pass(60 * SECOND);
  await expect(me.up()).rejects.toThrow(`the subnet ${theirs} (${CidrBlock}) is in the way`);
  const grown = await me.up({ zones: 1, minions: 1 });
  expect([problemCodes(grown), grown.nodes.length]).toEqual([['range-overlap'], 2]);
});

test('a VPC that cannot hold a cluster is refused by name, and nothing is made', async () => {
  const me = new Operator(cloud);
  async function expectRefused(settings: GivenSettings, says: string) {
    const error = await failureOf(me.up(settings));
    expect([error instanceof UsageError, error.message]).toEqual([true, expect.stringContaining(says)]);
  }
  const { ec2 } = cloud;
  const { VpcId } = studio.peer;
  await expectRefused({ vpc: 'vpc-0123456789abcdef0' }, 'has no VPC vpc-0123456789abcdef0 in us-east-1');
  await expectRefused({ vpc: VpcId }, `${VpcId} has no internet gateway`);
  await ec2.createTags({ Resources: [VpcId], Tags: [{ Key: 'kube-up.dev/cluster', Value: 'eu' }] });
  await expectRefused({ vpc: VpcId }, `${VpcId} belongs to the cluster "eu"`);
  await expectRefused({ vpc: VpcId, name: 'eu' }, 'has a VPC of its own');
  await expectRefused({ vpc, podCidr: '10.128.0.0/13' }, `overlaps a route of ${studio.RouteTableId} through pcx-`);
  await expectRefused({ vpc, serviceCidr: '10.96.0.0/16' }, `overlaps a block of ${vpc} (10.96.0.0/20)`);

  const { NetworkAcls } = await ec2.describeNetworkAcls({ Filters: [{ Name: 'vpc-id', Values: [vpc] }] });
  const { NetworkAclId } = NetworkAcls![0]!;
  await ec2.deleteNetworkAclEntry({ NetworkAclId, RuleNumber: 100, Egress: true });
  await expectRefused({ vpc }, `the network ACL ${NetworkAclId}, which blocks HTTPS`);
  await ec2.modifyVpcAttribute({ VpcId: vpc, EnableDnsSupport: { Value: false } });
  await expectRefused({ vpc }, `${vpc} has DNS support off`);
  const DhcpConfigurations = [{ Key: 'domain-name-servers', Values: ['10.0.0.53', '10.0.0.54'] }];
  const { DhcpOptionsId } = (await ec2.createDhcpOptions({ DhcpConfigurations })).DhcpOptions!;
  await ec2.associateDhcpOptions({ VpcId: vpc, DhcpOptionsId });
  // The first release's policy lacks this.
  cloud.inject({ kind: 'deny', action: 'DescribeNetworkAcls' });
  expect((await me.up({ vpc }, { dryRun: true })).plan.cautions).toEqual(
    expect.arrayContaining([
      expect.stringContaining('ask 10.0.0.53, 10.0.0.54'),
      expect.stringContaining('ACL of vpc-'),
    ]),
  );

  await ec2.createSubnet({ VpcId: vpc, CidrBlock: '10.96.0.0/20' });
  await expectRefused({ vpc, vpcCidr: '10.96.0.0/20' }, `${vpc} (10.96.0.0/20) has no room`);
  expect(cloud.calls.filter(({ changing }) => changing)).toEqual([]);
});

test("with its records lost, and its tag on the studio's VPC and gateway, a cluster still knows what is its own", async () => {
  const me = inspector(cloud);
  const before = await studio.describe();
  const settings = { name: 'studio', minions: 0 };
  // With a master, lost records leave only `down`.
  cloud.inject({ kind: 'deny', action: 'CreateRouteTable' });
  await failureOf(new Operator(cloud).up({ ...settings, vpc }));
  const { vpcId, nodeCidr, podCidr, subnets } = (await me.status(settings)).network!;
  const { Subnets } = await cloud.ec2.describeSubnets({
    Filters: [{ Name: 'tag:kube-up.dev/cluster', Values: ['studio'] }],
  });
  expect(Subnets!.map(({ Tags }) => Object.fromEntries(Tags!.map(({ Key, Value }) => [Key!, Value])))).toEqual(
    JSON.parse(stored('subnet-tags.json', 5)),
  );
  const attachment = { VpcId: vpc, InternetGatewayId: studio.gatewayId };
  await cloud.ec2.detachInternetGateway(attachment);
  expect(problemCodes(await me.status(settings))).toContain('gateway-missing');
  await cloud.ec2.attachInternetGateway(attachment);
  const tagging = { Resources: [vpc, studio.gatewayId], Tags: [{ Key: 'kube-up.dev/cluster', Value: 'studio' }] };
  await cloud.ec2.createTags(tagging);
  await cloud.ssm.deleteParameters({ Names: (await cloud.snapshot()).parameters.map(({ Name }) => Name!) });
  await cloud.pass(60 * SECOND);
  await expect(me.up({ ...settings, podCidr: '10.200.0.0/13' })).rejects.toThrow('cannot become');
  expect(await me.up(settings)).toMatchObject({ network: { vpcId, nodeCidr, podCidr, subnets }, problems: [] });
  await me.down({ settings });
  await cloud.ec2.deleteTags(tagging);
  expect(await studio.describe()).toEqual(before);
});

test("IAM: the masters' role serves as it is, and a policy narrowed by tags needs the manual's statement", async () => {
  const { nodes, network } = await inspector(cloud).up({ vpc, minions: 0, maxMinions: 1 });
  const { accessKeyId } = await cloud.credentialsOf(nodes[0]!.id);
  const { ec2 } = clientsFor(cloud.endpoint, accessKeyId);
  await cloud.pass(10 * SECOND);
  const Tags = Object.entries({ cluster: 'kube-up', role: 'minion' }).map(([key, Value]) => ({
    Key: `kube-up.dev/${key}`,
    Value,
  }));
  const tagging = (...kinds: string[]) => kinds.map((kind) => ({ ResourceType: kind as 'subnet', Tags }));
  const { ImageId } = (await inspector(cloud).instances())[0]!;
  const launchIn = (SubnetId: string) =>
    ec2.runInstances({
      ...{ ImageId, InstanceType: 'c6i.large', MinCount: 1, MaxCount: 1, SubnetId },
      SecurityGroupIds: [network!.minionSecurityGroupId!],
      TagSpecifications: tagging('instance', 'volume', 'network-interface'),
    });
  const routeIn = (RouteTableId: string) =>
    ec2.createRoute({ RouteTableId, DestinationCidrBlock: '10.136.9.0/24', InstanceId: nodes[0]!.id });
  await launchIn(network!.subnets[0]!.id);
  await routeIn(network!.routeTableId!);
  await expect(launchIn(studio.SubnetId)).rejects.toThrow(studio.SubnetId);
  await expect(routeIn(studio.RouteTableId)).rejects.toThrow(studio.RouteTableId);

  const creates = [
    () => ec2.createSubnet({ VpcId: vpc, CidrBlock: '10.0.9.0/24', TagSpecifications: tagging('subnet') }),
    () => ec2.createRouteTable({ VpcId: vpc, TagSpecifications: tagging('route-table') }),
    () =>
      ec2.createSecurityGroup({
        VpcId: vpc,
        GroupName: 'a',
        Description: 'a',
        TagSpecifications: tagging('security-group'),
      }),
  ];
  async function allow(PolicyName: string, Statement: unknown) {
    const PolicyDocument = JSON.stringify({ Version: '2012-10-17', Statement });
    await cloud.iam.putRolePolicy({ RoleName: 'kube-up-masters-us-east-1-kube-up', PolicyName, PolicyDocument });
    await cloud.pass(10 * SECOND);
  }
  const onlyWith = (key: string) => ({
    ...{ Effect: 'Allow', Action: 'ec2:Create*', Resource: '*' },
    Condition: { StringEquals: { [`aws:${key}/kube-up.dev/cluster`]: 'kube-up' } },
  });
  await allow('narrowed', [onlyWith('RequestTag'), onlyWith('ResourceTag')]);
  for (const create of creates) await expect(create()).rejects.toThrow(`vpc/${vpc}`);
  const { code } = codeBlocks(readPage('vpc.md')).find(({ language }) => language === 'json')!;
  await allow('manual', [JSON.parse(code.replace(/vpc-\w+/, vpc))]);
  for (const create of creates) await create();
});
