// What an account's own limits and contents do to a cluster.
import { describe, expect, test } from 'vitest';
import { SECOND } from '../../src/base/clock.js';
import { UsageError } from '../../src/base/errors.js';
import type { GivenSettings } from '../../src/config/index.js';
import { checkAccount } from '../../src/provision/index.js';
import { DEBIAN_AMD64, makeNetwork } from '../local/front/account.js';
import { useCloud } from '../support/cloud.js';
import { failureOf, minionIds, Operator } from '../support/operator.js';
import { settingsIn } from './remedies.js';

const cloud = useCloud({ visibleAfterMs: 0, emptyPages: false });
const me = new Operator(cloud);

const changes = () => cloud.calls.filter(({ changing }) => changing);

describe('rules that name a security group', () => {
  const naming = (GroupId: string, other: string) => ({
    GroupId,
    IpPermissions: [
      { IpProtocol: 'tcp', FromPort: 80, ToPort: 80, UserIdGroupPairs: [{ GroupId: other }] },
      { IpProtocol: '-1', UserIdGroupPairs: [{ GroupId: other }] },
    ],
  });
  const admit = (id: string, other: string) => cloud.ec2.authorizeSecurityGroupIngress(naming(id, other));
  const sendTo = (id: string, other: string) => cloud.ec2.authorizeSecurityGroupEgress(naming(id, other));

  async function upWithGroups() {
    const before = await cloud.snapshot();
    await me.up({ minions: 0 });
    const [master, minion] = [await me.securityGroup('master'), await me.securityGroup('minion')];
    return { before, master: master.GroupId!, minion: minion.GroupId!, VpcId: master.VpcId! };
  }

  test('without the optional permissions, a cluster goes up, and down although its groups admit each other', async () => {
    for (const action of ['RevokeSecurityGroupEgress', 'DescribeInstanceTypes', 'GetServiceQuota']) {
      cloud.inject({ kind: 'deny', action });
    }
    const { before, master, minion } = await upWithGroups();
    await Promise.all([admit(master, minion), admit(minion, master), admit(minion, minion), sendTo(master, minion)]);
    await me.down();
    expect(await cloud.snapshot()).toEqual(before);
  });

  test('outbound rules in a ring need one more permission, and down says which', async () => {
    const { before, master, minion } = await upWithGroups();
    await Promise.all([sendTo(master, minion), sendTo(minion, master), sendTo(master, master)]);
    const lift = cloud.inject({ kind: 'deny', action: 'RevokeSecurityGroupEgress' });
    expect((await failureOf(me.down())).remedy).toMatch(/Allow ec2:RevokeSecurityGroupEgress/);
    lift();
    await me.down();
    expect(await cloud.snapshot()).toEqual(before);
  });

  test("a stranger's rule is named and left alone, also in the VPC's default group", async () => {
    const { master, minion, VpcId } = await upWithGroups();
    const theirs = (await cloud.ec2.createSecurityGroup({ VpcId, GroupName: 'db', Description: 'db' })).GroupId!;
    const strangers = async () =>
      (await cloud.snapshot()).groups.filter((group) => group.VpcId === VpcId && !group.Tags?.length);
    const usual = (await strangers()).find(({ GroupName }) => GroupName === 'default')!.GroupId!;
    await Promise.all([admit(theirs, minion), admit(minion, theirs), sendTo(usual, master)]);
    const before = await strangers();
    const { message } = await failureOf(me.down());
    expect(message).toContain(`the rule of ${theirs} (db) that names ${minion}`);
    expect(message).toContain(`the rule of ${usual} (default) that names ${master}`);
    expect(await strangers()).toEqual(before);
  });
});

describe('a setting that only a launch uses', () => {
  const MISTAKES: [GivenSettings, RegExp][] = [
    [{ instanceType: 'c6i.lrage' }, /sell c6i.lrage, for the group default, in us-east-1\. Did you mean c6i.large\?/],
    [{ instanceType: ['c6i.large', 'c5.lrage'] }, /not sell c5.lrage/],
    [{ groups: [{ name: 'spare', size: 0, instanceTypes: ['c5.lrage'] }] }, /c5.lrage, for the group spare/],
    [{ zone: 'us-east-1a', instanceType: 'hpc6a.48xlarge' }, /not sell hpc6a.48xlarge.* in us-east-1a/],
    [{ sshKey: 'absent' }, /no key pair named "absent"/],
    [{ image: 'ami-0123456789abcdef0' }, /is not available/],
    [{ image: 'ami-0deb13aa064000002' }, /is arm64, not amd64/],
    [{ diskGb: 7 }, /needs a disk of 8 GB/],
    [{ instanceProfile: 'absent' }, /no instance profile named "absent"/],
  ];

  test.each(['new', 'live'])('is refused on a %s cluster before anything is stored', async (kind) => {
    if (kind === 'live') await me.up({ minions: 0 });
    const made = await me.changesOf(async () => {
      for (const [settings, says] of MISTAKES) {
        const outcome = await me.up({ minions: 0, ...settings }).catch((error: unknown) => error);
        expect.soft(outcome).toMatchObject({ name: 'UsageError', message: expect.stringMatching(says) });
      }
    });
    expect(made).toEqual([]);
  });

  test('is not looked at again until it changes, and a real fallback type need not be sold here', async () => {
    await cloud.ec2.createKeyPair({ KeyName: 'mine' });
    const settings = { minions: 1, sshKey: 'mine', image: DEBIAN_AMD64, instanceType: ['c6i.large', 'hpc6a.48xlarge'] };
    await me.up(settings);
    await cloud.ec2.deleteKeyPair({ KeyName: 'mine' });
    const since = cloud.calls.length;
    expect((await me.up(settings)).plan.changes).toEqual([]);
    expect((await me.up({ ...settings, adminCidr: ['192.0.2.0/24'] })).problems).toEqual([]);
    const asked = cloud.calls.slice(since).map(({ action }) => action);
    expect(asked.filter((action) => /KeyPair|Image|InstanceType|Zones|Quota|RunInstances/.test(action))).toEqual([]);
  });
});

describe("a new account's limits", () => {
  test('too few vCPUs are known before the first create, and a live cluster is warned', async () => {
    cloud.inject({ kind: 'quota', name: 'vcpus', limit: 5 });
    const error = await failureOf(me.up());
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(/needs 6 vCPUs of on-demand standard types.* is 5, with 0 in use/);
    expect(error.remedy).toMatch(/L-1216C47A to at least 6/);
    expect((await checkAccount(me.options())).at(-1)).toMatchObject({ ok: false, detail: error.message });
    expect(changes()).toEqual([]);
    expect(minionIds(await me.up(settingsIn(error.remedy)))).toHaveLength(1);

    await me.grow({ dryRun: true });
    expect(me.notices).toEqual([expect.stringMatching(/needs 2 vCPUs.*4 in use. Only the minions that fit/)]);
  });

  test("others' instances count, spot has its own quota, and a smaller fallback type may fit", async () => {
    const { launch } = await makeNetwork(cloud.ec2);
    await launch({ InstanceType: 'm5.xlarge' });
    await cloud.pass(10 * SECOND);
    cloud.inject({ kind: 'quota', name: 'vcpus', limit: 8 });
    cloud.inject({ kind: 'quota', name: 'spotVcpus', limit: 6 });
    const plan = (settings: GivenSettings) => me.up(settings, { dryRun: true });
    await expect(plan({})).rejects.toThrow(/is 8, with 4 in use/);
    await expect(plan({ spot: true, minions: 4 })).rejects.toThrow(/8 vCPUs of spot standard.* is 6, with 0 in use/);
    await expect(plan({ spot: true, minions: 3 })).resolves.toMatchObject({ dryRun: true });
    await expect(plan({ minions: 1, instanceType: ['c5.xlarge', 'c5.large'] })).resolves.toMatchObject({
      dryRun: true,
    });
  });

  test('a quota that cannot be read is asked for once, and the remedy finishes the half-made cluster', async () => {
    cloud.inject({ kind: 'quota', name: 'vcpus', limit: 5 });
    cloud.inject({ kind: 'server-error', action: 'GetServiceQuota' });
    const { message, remedy } = await failureOf(me.up());
    expect(message).toMatch(/Only 1 of 2 minions/);
    expect(cloud.calls.filter(({ action }) => action === 'GetServiceQuota')).toHaveLength(1);
    expect((await me.up(settingsIn(remedy))).problems).toEqual([]);
  });

  test.each([
    { refused: 'the master', settings: {} },
    { refused: 'only the minions', settings: { masterType: 't3.small' } },
  ])('when a Free plan refuses $refused, the remedy finishes the half-made cluster', async ({ settings }) => {
    cloud.inject({ kind: 'free-plan' });
    cloud.inject({ kind: 'quota', action: 'RunInstances', name: 'vcpus', limit: 5 });
    const { message, remedy } = await failureOf(me.up(settings));
    expect(message).toMatch(/Free plan/);
    expect(await me.up(settingsIn(remedy))).toMatchObject({ problems: [], nodes: { length: 2 } });
  });
});
