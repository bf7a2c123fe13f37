import { expect, test } from 'vitest';
import { cidrHasAddress, parseCidr } from '../../../src/base/cidr.js';
import type { Datacenter, MachineSpec, NetworkState } from '../../../src/local/datacenter.js';
import { startFront } from '../../../src/local/front/index.js';
import { clientsFor, useCloud } from '../../support/cloud.js';
import { makeNetwork, outcomeOf, stillCloud } from './account.js';

/** Machines that run, or fail to, when the test says so. */
class HeldDatacenter implements Datacenter {
  readonly publicCidr = '198.18.7.0/24';
  readonly booting = new Map<string, { spec: MachineSpec; run: () => void; fail: (error: Error) => void }>();
  readonly events: string[] = [];
  network: NetworkState = { hosts: [], routes: [] };

  boot(spec: MachineSpec) {
    const wired = this.network.hosts.some((host) => host.instanceId === spec.instanceId);
    this.events.push(`boot ${spec.instanceId}${wired ? '' : ' with no network'}`);
    return new Promise<void>((run, fail) => this.booting.set(spec.instanceId, { spec, run, fail }));
  }
  stop = async (id: string) => void this.events.push(`stop ${id}`);
  reboot = async (id: string) => void this.events.push(`reboot ${id}`);
  destroy = async (id: string) => void this.events.push(`destroy ${id}`);
  consoleOutput = async (id: string) => `${'x'.repeat(70_000)}\nthe end of ${id} ✓`;
  setNetwork = async (network: NetworkState) => void (this.network = network);
  announceInterruption = (id: string, at: Date) => void this.events.push(`notice ${id} ${at.getTime()}`);

  async held(id: string) {
    await expect.poll(() => this.booting.has(id), { interval: 5 }).toBe(true);
    const machine = this.booting.get(id)!;
    this.booting.delete(id);
    return machine;
  }
}

const cloud = useCloud();

async function withMachines() {
  const datacenter = new HeldDatacenter();
  const { clock } = await stillCloud(cloud, { datacenter, lingerMs: 0, soleCaller: false });
  const network = await makeNetwork(cloud.ec2);
  const reaches = (id: string, state: string) =>
    expect.poll(async () => (await network.instance(id)).State?.Name, { interval: 5 }).toBe(state);
  const running = async (changes = {}) => {
    const id = await network.launch(changes);
    (await datacenter.held(id)).run();
    await reaches(id, 'running');
    return id;
  };
  return { datacenter, clock, reaches, running, ...network };
}

test('an instance is pending, and takes no route, until its machine runs', async () => {
  const { datacenter, clock, launch, instance, route, reaches } = await withMachines();
  const userData = Buffer.from([0x1f, 0x8b, 0, 255, 43, 47]);
  const id = await launch({ UserData: userData.toString('base64'), MetadataOptions: { HttpTokens: 'required' } });
  const machine = await datacenter.held(id);
  await clock.advance(60_000);

  expect(machine.spec).toEqual({
    instanceId: id,
    instanceType: 't3.medium',
    zone: 'us-east-1a',
    privateIp: '10.0.0.4',
    userData,
    metadata: { tokensRequired: true, hopLimit: 1 },
  });
  expect((await instance(id)).State?.Name).toBe('pending');
  expect(await outcomeOf(route(id))).toBe('IncorrectInstanceState');

  machine.run();
  await reaches(id, 'running');
  expect(await outcomeOf(route(id))).toBe('ok');
  expect(datacenter.events).toEqual([`boot ${id}`]);
});

test('a machine that cannot boot terminates its instance, with the cause', async () => {
  const { datacenter, launch, instance, reaches } = await withMachines();
  const id = await launch();
  (await datacenter.held(id)).fail(new Error('no room on the disk'));
  await reaches(id, 'terminated');
  expect((await instance(id)).StateReason?.Message).toContain('no room on the disk');
  expect(datacenter.events).toContain(`destroy ${id}`);
});

test('an instance that is terminated while it boots stays terminated', async () => {
  const { datacenter, launch, instance, reaches } = await withMachines();
  const id = await launch();
  const machine = await datacenter.held(id);
  await cloud.ec2.terminateInstances({ InstanceIds: [id] });
  await reaches(id, 'terminated');
  machine.run();
  expect((await instance(id)).State?.Name).toBe('terminated');
});

test('the network equals the records by the time that a call is answered', async () => {
  const { datacenter, running, route, instance, GroupId, RouteTableId } = await withMachines();
  const [first, second] = [await running(), await running()];
  await route(first);
  await cloud.ec2.modifyInstanceAttribute({ InstanceId: first, SourceDestCheck: { Value: false } });
  await cloud.ec2.authorizeSecurityGroupIngress({
    GroupId,
    IpPermissions: [
      { IpProtocol: '-1', UserIdGroupPairs: [{ GroupId }] },
      { IpProtocol: 'udp', FromPort: 7000, ToPort: 7004, IpRanges: [{ CidrIp: '0.0.0.0/0' }] },
    ],
  });
  const ingress = [
    { protocol: 'all', sources: ['10.0.0.4/32', '10.0.0.5/32'] },
    { protocol: 'udp', from: 7000, to: 7004, sources: ['0.0.0.0/0'] },
  ];
  const host = async (id: string, sourceDestCheck: boolean) => {
    const { PrivateIpAddress: privateIp, PublicIpAddress: publicIp } = await instance(id);
    const routed = ['10.0.0.0/16', '10.64.4.0/24'];
    return { instanceId: id, privateIp, publicIp, hasGateway: true, sourceDestCheck, ingress, routed };
  };
  const { network } = datacenter;
  expect(network).toEqual({
    hosts: [await host(first, false), await host(second, true)],
    routes: [{ destination: '10.64.4.0/24', via: '10.0.0.4' }],
  });

  await cloud.ec2.deleteRoute({ RouteTableId, DestinationCidrBlock: '0.0.0.0/0' });
  expect(datacenter.network.hosts.map((each) => each.hasGateway)).toEqual([false, false]);
  await cloud.ec2.terminateInstances({ InstanceIds: [first] });
  expect(datacenter.network).toMatchObject({ hosts: [{ instanceId: second }] });
  expect(datacenter.network.routes).toEqual([{ destination: '10.64.4.0/24' }]);
});

test('stop, start, reboot and terminate reach the machine, and a start brings a new public address', async () => {
  const { datacenter, running, instance, reaches } = await withMachines();
  const id = await running();
  const before = await instance(id);
  await cloud.ec2.rebootInstances({ InstanceIds: [id] });
  await cloud.ec2.stopInstances({ InstanceIds: [id] });
  await reaches(id, 'stopped');
  expect((await instance(id)).PublicIpAddress).toBeUndefined();

  await cloud.ec2.startInstances({ InstanceIds: [id] });
  (await datacenter.held(id)).run();
  await reaches(id, 'running');
  const after = await instance(id);
  expect(after.PrivateIpAddress).toBe(before.PrivateIpAddress);
  expect([before.PublicIpAddress, after.PublicIpAddress]).toEqual(['198.18.7.2', '198.18.7.3']);

  await cloud.ec2.terminateInstances({ InstanceIds: [id] });
  await reaches(id, 'terminated');
  expect(datacenter.events).toEqual(['boot', 'reboot', 'stop', 'boot', 'destroy'].map((event) => `${event} ${id}`));
});

test('no address that the emulator made up is ever shown', async () => {
  const { running, launch, datacenter } = await withMachines();
  const bare = clientsFor(cloud.emulatorEndpoint).ec2;
  await launch({}, bare);
  await bare.allocateAddress({ Domain: 'vpc' });
  const { AllocationId } = await cloud.ec2.allocateAddress({ Domain: 'vpc' });
  await cloud.ec2.associateAddress({ AllocationId, InstanceId: await running() });
  await running();

  const { instances, interfaces, addresses } = await cloud.snapshot();
  const shown = JSON.stringify([instances, interfaces, addresses]).match(/\b\d+([.-]\d+){3}\b/g)!;
  const outside = new Set(shown.filter((address) => !/^10[.-]0[.-]0[.-]/.test(address)));
  expect(outside.size).toBe(2);
  for (const address of outside) expect(cidrHasAddress(parseCidr(datacenter.publicCidr), address)).toBe(true);
});

test('the console is the last 64 KB of the machine’s own', async () => {
  const { running } = await withMachines();
  const id = await running();
  const output = Buffer.from((await cloud.ec2.getConsoleOutput({ InstanceId: id })).Output!, 'base64');
  expect(output).toHaveLength(65_536);
  expect(output.toString().endsWith(`the end of ${id} ✓`)).toBe(true);
});

test('a spot notice reaches the machine, and the instance goes two minutes later', async () => {
  const { datacenter, clock, running, instance, reaches } = await withMachines();
  const id = await running({ InstanceMarketOptions: { MarketType: 'spot' } });
  const due = clock.now() + 120_000;
  await fetch(`${cloud.endpoint}/_kube-up/interruptions`, { method: 'POST', body: JSON.stringify({ instanceId: id }) });
  expect(datacenter.events).toContain(`notice ${id} ${due}`);
  await clock.advance(119_999);
  expect((await instance(id)).State?.Name).toBe('running');
  await clock.advance(1);
  await reaches(id, 'terminated');
  expect((await instance(id)).StateReason?.Code).toBe('Server.SpotInstanceTermination');
});

test('a second front on the same emulator boots nothing of the first’s, and can still delete it all', async () => {
  const { running, GroupId, SubnetId } = await withMachines();
  const id = await running();
  const datacenter = new HeldDatacenter();
  const second = await startFront({ emulator: cloud.emulatorEndpoint, datacenter });
  try {
    const { ec2 } = clientsFor(second.endpoint);
    expect(await outcomeOf(ec2.deleteSecurityGroup({ GroupId }))).toBe('DependencyViolation');
    await ec2.rebootInstances({ InstanceIds: [id] });
    await ec2.terminateInstances({ InstanceIds: [id] });
    await ec2.deleteSecurityGroup({ GroupId });
    await ec2.deleteSubnet({ SubnetId });
    expect(datacenter.events).toEqual([]);
    expect(datacenter.network.hosts).toEqual([]);
  } finally {
    await second.close();
  }
});

test('the health route says whether there are machines', async () => {
  const health = async () => (await fetch(`${cloud.endpoint}/_kube-up/health`)).json();
  expect(await health()).toEqual({ machines: false, format: 2 });
  await withMachines();
  expect(await health()).toEqual({ machines: true, format: 2 });
});

test('a zone that is cut off keeps its instances running, and launches none', async () => {
  const { datacenter, running, launch, instance, reaches, VpcId } = await withMachines();
  const { Subnet } = await cloud.ec2.createSubnet({ VpcId, CidrBlock: '10.0.1.0/24', AvailabilityZone: 'us-east-1b' });
  const inB = { NetworkInterfaces: [{ DeviceIndex: 0, SubnetId: Subnet!.SubnetId }] };
  const [, far, stopped] = [await running(), await running(inB), await running(inB)];
  await cloud.ec2.stopInstances({ InstanceIds: [stopped] });
  await reaches(stopped, 'stopped');
  const outages = async (method: string, zone?: string) =>
    (await fetch(`${cloud.endpoint}/_kube-up/zone-outages`, { method, body: zone && JSON.stringify({ zone }) })).json();
  const cutOff = () => datacenter.network.hosts.map(({ cutOffIn }) => cutOffIn);
  const { ec2 } = clientsFor(cloud.endpoint, 'testing');

  for (const zone of ['us-east-1z', 'no-such-1a', 'b'])
    expect(await outages('POST', zone)).toEqual({ error: expect.stringContaining(`There is no zone "${zone}"`) });
  expect(await outages('POST', 'us-east-1b')).toEqual({ instanceIds: [far] });
  expect(cutOff()).toEqual([undefined, 'us-east-1b']);
  expect((await instance(far)).State?.Name).toBe('running');
  expect(await outcomeOf(launch(inB, ec2))).toBe('InsufficientInstanceCapacity');
  expect(await outcomeOf(ec2.startInstances({ InstanceIds: [stopped] }))).toBe('InsufficientInstanceCapacity');

  expect(await outages('DELETE')).toEqual({ zones: ['us-east-1b'] });
  expect(cutOff()).toEqual([undefined, undefined]);
  cloud.inject({ kind: 'capacity', instances: 0, zone: 'us-east-1a' });
  expect(await outcomeOf(launch(inB, ec2))).toBe('ok');
  expect(await outcomeOf(launch({}, ec2))).toBe('InsufficientInstanceCapacity');
});
