// Mishaps for a cluster's masters, done behind kube-up's back.
import type { EC2 } from '@aws-sdk/client-ec2';
import { expect } from 'vitest';
import { MINUTE } from '../../src/base/clock.js';
import { messageOf } from '../../src/base/errors.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';
import { clusterSettingsOf, resolveSettings } from '../../src/config/index.js';
import { BOOT_VERSIONS } from '../../src/machines/index.js';
import type { ClusterReport } from '../../src/provision/index.js';
import type { TestCloud } from './cloud.js';
import { inspector } from './operator.js';

export const mastersOf = <Node extends { role: string }>({ nodes }: { nodes: readonly Node[] }) =>
  nodes.filter(({ role }) => role === 'master');

export const masterIds = (report: ClusterReport) => mastersOf(report).map(({ id }) => id);

export async function dataDiskOf(ec2: EC2, id: string) {
  const { Volumes = [] } = await ec2.describeVolumes({});
  return Volumes.find(({ Attachments }) =>
    Attachments?.some((at) => at.InstanceId === id && at.Device === '/dev/xvdf'),
  );
}

export async function terminateMaster(ec2: EC2, InstanceId: string) {
  await ec2.modifyInstanceAttribute({ InstanceId, DisableApiTermination: { Value: false } });
  await ec2.terminateInstances({ InstanceIds: [InstanceId] });
}

/** The master and its data disk. `pass` lets the termination finish, on a clock that does not run by itself. */
export async function destroyMaster(ec2: EC2, id: string, pass?: () => Promise<void>) {
  const { VolumeId } = (await dataDiskOf(ec2, id))!;
  await terminateMaster(ec2, id);
  await pass?.();
  await waitFor("the master's disk to be free", { everyMs: 100, withinMs: MINUTE }, () =>
    ec2.deleteVolume({ VolumeId }).then(done, (error: unknown) => notYet(messageOf(error))),
  );
}

/** Stores the record that the first release began with, so that `up` builds a cluster of that shape. */
export async function beginAsFirstRelease({ ssm }: TestCloud) {
  const record = { format: 1, versions: BOOT_VERSIONS, settings: clusterSettingsOf(resolveSettings({ minions: 1 })) };
  await ssm.putParameter({ Name: '/kube-up/kube-up/00c7da22/cluster', Value: JSON.stringify(record), Type: 'String' });
}

/** A whole cluster with one minion, as the first release left it: one subnet, no data disk and no slot tag. */
export async function upAsFirstRelease(cloud: TestCloud) {
  await beginAsFirstRelease(cloud);
  const report = await inspector(cloud).up();
  const Key = 'kube-up.dev/slot';
  const { Tags = [] } = await cloud.ec2.describeTags({ Filters: [{ Name: 'key', Values: [Key] }] });
  await cloud.ec2.deleteTags({ Resources: Tags.map(({ ResourceId }) => ResourceId!), Tags: [{ Key }] });
  expect(JSON.stringify(await cloud.snapshot())).not.toContain(Key);
  return report;
}
