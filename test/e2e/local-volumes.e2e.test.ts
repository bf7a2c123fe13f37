import { execa } from 'execa';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { ROUTER_ADDRESS } from '../../src/local/daemon/addresses.js';
import { removeCloud } from '../../src/local/index.js';
import { volumesFolder } from '../../src/local/record.js';
import { NOTHING, watchLeftovers } from '../support/leftovers.js';
import { contextFor, openCloud } from '../support/local-cloud.js';

const name = `volumes-${process.pid}`;
const home = mkdtempSync(join(tmpdir(), 'kube-up volumes '));
const context = contextFor(home);
const SLOW = { timeout: 120_000, interval: 200 };
const Device = '/dev/xvdf';
const MOUNT = `. /etc/kube-up/machine.env && mount -o "$DATA_MOUNT_OPTIONS" ${Device} /mnt`;

afterAll(async () => {
  await removeCloud(name, context);
  await rm(home, { recursive: true });
});

test("a data disk and an interface pass from machine to machine, and the daemon's death frees the disk", async () => {
  const { ec2, launch, record, SubnetId, GroupId } = await openCloud(name, context);
  const made = await ec2.createNetworkInterface({ SubnetId, Groups: [GroupId], PrivateIpAddress: '10.0.0.10' });
  const { NetworkInterfaceId } = made.NetworkInterface!;
  const { AllocationId, PublicIp } = await ec2.allocateAddress({});
  await ec2.associateAddress({ AllocationId, NetworkInterfaceId });
  const onInterface = {
    ...{ SubnetId: undefined, SecurityGroupIds: undefined, MetadataOptions: undefined },
    NetworkInterfaces: [{ DeviceIndex: 0, NetworkInterfaceId }],
  };

  const first = await launch(`#!/bin/sh\nblkid ${Device} || mkfs.ext4 -q ${Device}\necho booted`, {
    ...onInterface,
    BlockDeviceMappings: [{ DeviceName: Device, Ebs: { VolumeSize: 1, DeleteOnTermination: false } }],
  });
  await first.untilConsole(/booted/);
  const leftovers = await watchLeftovers(record);
  expect(await first.run('systemctl is-enabled haproxy || true')).toBe('disabled');
  await first.run(`${MOUNT} && echo one >/mnt/log`);
  // A shutdown suspends every process before it ends them, and a shell that is open then must not hold it up.
  const shell = first.attempt('touch /run/shell-open && sleep infinity');
  await expect.poll(async () => (await first.attempt('test -e /run/shell-open')).failed, SLOW).toBe(false);
  await ec2.rebootInstances({ InstanceIds: [first.id] });
  expect(await shell).toMatchObject({ failed: true, timedOut: false });
  await expect
    .poll(
      async () => (await first.attempt(`! mountpoint /mnt && systemctl is-system-running && ${MOUNT}`)).failed,
      SLOW,
    )
    .toBe(false);
  await ec2.stopInstances({ InstanceIds: [first.id] });
  await first.untilState('stopped');
  expect((await leftovers()).loops).toEqual([]);
  await ec2.startInstances({ InstanceIds: [first.id] });
  await first.untilState('running');
  await first.run(`${MOUNT} && echo two >>/mnt/log`);

  const { VolumeId } = (await ec2.describeVolumes()).Volumes!.find(({ SnapshotId }) => !SnapshotId)!;
  const volume = async () => (await ec2.describeVolumes({ VolumeIds: [VolumeId!] })).Volumes![0]!;
  const untilAvailable = () => expect.poll(async () => (await volume()).State, SLOW).toBe('available');
  await ec2.terminateInstances({ InstanceIds: [first.id] });
  await untilAvailable();
  expect((await leftovers()).loops).toEqual([]);

  const second = await launch('', onInterface);
  const fact = (path: string) => second.run(`curl -sf --max-time 20 http://${ROUTER_ADDRESS}/latest/meta-data/${path}`);
  expect(await Promise.all(['instance-id', 'local-ipv4', 'public-ipv4'].map(fact))).toEqual([
    second.id,
    '10.0.0.10',
    PublicIp,
  ]);
  const attachAndRead = async () => {
    await ec2.attachVolume({ VolumeId, InstanceId: second.id, Device });
    await expect.poll(async () => (await second.attempt(`${MOUNT} && cat /mnt/log`)).stdout, SLOW).toBe('one\ntwo');
  };
  await attachAndRead();

  await ec2.detachVolume({ VolumeId });
  await expect.poll(async () => (await second.attempt(`test -e ${Device}`)).failed, SLOW).toBe(true);
  expect(await volume()).toMatchObject({ State: 'in-use', Attachments: [{ State: 'detaching' }] });
  await second.run('umount /mnt');
  await untilAvailable();

  await attachAndRead();
  expect((await leftovers()).loops).toHaveLength(1);
  process.kill(record.daemon!.pid, 'SIGKILL');
  await expect.poll(leftovers, SLOW).toMatchObject({ processes: [], loops: [] });
  // As a daemon leaves it that dies while it sets one up.
  await execa('losetup', ['--find', join(volumesFolder(record), VolumeId!)]);
  expect((await leftovers()).loops).toHaveLength(1);
  await removeCloud(name, context);
  expect(await leftovers()).toEqual(NOTHING);
});
