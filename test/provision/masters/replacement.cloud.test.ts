// What becomes of a master's disk and addresses in EC2. The end-to-end tests have what runs on them.
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import { UsageError } from '../../../src/base/errors.js';
import { FENCED_TAG, idsOf } from '../../../src/machines/index.js';
import { list } from '../../../src/provision/index.js';
import { fencedMinions } from '../../../src/provision/restore/fence.js';
import { minion } from '../../machines/seen.js';
import { putBackup } from '../../support/backups.js';
import { useCloud } from '../../support/cloud.js';
import {
  dataDiskOf,
  destroyMaster,
  masterIds,
  mastersOf,
  terminateMaster,
  upAsFirstRelease,
} from '../../support/masters.js';
import { failureOf, inspector, minionIds, Operator, problemCodes } from '../../support/operator.js';

const cloud = useCloud({ emptyPages: false });
const me = new Operator(cloud);
const settle = () => cloud.pass(15 * SECOND);
const diskIdOf = async (id: string) => (await dataDiskOf(cloud.ec2, id))?.VolumeId;
const addressesIn = (report: Awaited<ReturnType<typeof me.up>>) =>
  mastersOf(report).map(({ privateIp, publicIp, zone }) => ({ privateIp, publicIp, zone }));

/** What the boot script of each master that was launched does with a disk that holds no cluster. */
const starts = () =>
  cloud.calls
    .filter(({ action, outcome }) => action === 'RunInstances' && outcome === 'ok')
    .flatMap(
      ({ params }) =>
        /^START='?(\w+)/m.exec(gunzipSync(Buffer.from(String(params.UserData), 'base64')).toString())?.[1] ?? [],
    );

describe('one master', () => {
  test('after its instance has ended, up gives its encrypted disk and its addresses to a new one', async () => {
    const before = await me.up({ minions: 1 });
    const [old] = masterIds(before);
    const disk = (await dataDiskOf(cloud.ec2, old!))!;
    expect(disk.Encrypted).toBe(true);
    await terminateMaster(cloud.ec2, old!);
    expect((await me.status()).problems).toContainEqual(
      expect.objectContaining({ code: 'master-missing', message: expect.stringContaining(disk.VolumeId!) }),
    );

    const lift = cloud.inject({ kind: 'deny', action: 'AttachVolume' });
    expect((await failureOf(me.up())).remedy).toContain('OnlyForReplacingAMaster');
    lift();

    const after = await me.up();
    expect(masterIds(after)).toEqual([expect.not.stringContaining(old!)]);
    expect([addressesIn(after), minionIds(after), after.problems]).toEqual([
      addressesIn(before),
      minionIds(before),
      [],
    ]);
    expect(await diskIdOf(masterIds(after)[0]!)).toBe(disk.VolumeId);
    expect(starts()).toEqual(['create', 'fail']);
  });

  test('with its disk gone too, nothing is launched: a new master would be an empty cluster', async () => {
    await destroyMaster(cloud.ec2, masterIds(await me.up({ minions: 1 }))[0]!, settle);
    expect(await me.changesOf(() => failureOf(me.up()))).toEqual([]);
    expect(problemCodes(await me.status())).toContain('master-lost');
  });

  test('a new masterType replaces it, and one that is not sold, or may not get the disk, leaves it running', async () => {
    const [old] = masterIds(await me.up({ minions: 0 }));
    const disk = await diskIdOf(old!);
    const refusals = await me.changesOf(async () => {
      expect(await failureOf(me.up({ masterType: 't3.lrage' }))).toBeInstanceOf(UsageError);
      const lift = cloud.inject({ kind: 'error', code: 'UnauthorizedOperation', action: 'AttachVolume' });
      expect((await failureOf(me.up({ masterType: 't3.large' }))).remedy).toContain('OnlyForReplacingAMaster');
      lift();
    });
    expect(refusals.filter(({ params }) => !params.DryRun)).toEqual([]);

    const [master] = mastersOf(await me.up({ masterType: 't3.large' }));
    expect(me.questions.map(({ lines }) => lines.join())).toEqual([
      expect.stringContaining(`Replace the master ${old}`),
    ]);
    expect([master!.instanceType, await diskIdOf(master!.id)]).toEqual(['t3.large', disk]);
  });
});

describe('a data disk with no instance', () => {
  test('goes with a down straight after it was made for a first-release master, though searches miss it', async () => {
    const empty = await cloud.snapshot();
    const ids = masterIds(await upAsFirstRelease(cloud));
    await cloud.pass(MINUTE);
    cloud.inject({ kind: 'invisible', action: 'CreateVolume', lagMs: 40 * SECOND, onlySearches: true });
    cloud.inject({ kind: 'deny', action: 'AttachVolume', skip: 1 });
    expect((await failureOf(me.replace(ids))).message).toContain('may not call ec2:AttachVolume');
    await me.down();
    expect(await cloud.snapshot()).toEqual(empty);
  });

  test('is made again for a first-release master, though EC2 refuses the token of one that was deleted', async () => {
    const ids = masterIds(await upAsFirstRelease(cloud));
    const lift = cloud.inject({ kind: 'deny', action: 'AttachVolume', skip: 1 });
    await failureOf(me.replace(ids));
    lift();
    const { VolumeId } = (await cloud.snapshot()).volumes.find(({ State }) => State === 'available')!;
    await cloud.ec2.deleteVolume({ VolumeId });
    await cloud.pass(2 * MINUTE);
    const [next] = masterIds(await me.replace(ids));
    expect([ids.includes(next!), await diskIdOf(next!)]).toEqual([false, expect.stringMatching(/^vol-/)]);
  });

  test('is on the bill and in the list once nothing else is left', async () => {
    await inspector(cloud).up({ minions: 0 });
    cloud.inject({ kind: 'deny', action: 'DeleteVolume' });
    expect((await failureOf(me.down())).remedy).toMatch(/Still billed in us-east-1: 1 data disk with no instance\.$/);
    expect(await list(me.options())).toMatchObject([{ name: 'kube-up', master: 'missing' }]);
  });
});

test('a live cluster gains two masters in two more zones, which are then replaced one at a time', async () => {
  const [first] = masterIds(await me.up({ minions: 1 }));
  const three = await me.up({ masters: 3 });
  expect([masterIds(three)[0], new Set(three.zones).size, three.problems]).toEqual([first, 3, []]);
  expect(addressesIn(three).map(({ privateIp, zone }) => [privateIp, zone])).toEqual([
    ['10.0.0.4', three.zones[0]],
    ['10.0.4.4', three.zones[1]],
    ['10.0.6.4', three.zones[2]],
  ]);
  expect(starts()).toEqual(['create', 'join', 'join']);
  expect(three.plan.changes.map(({ what }) => what)).toEqual(
    expect.arrayContaining([
      'masters: 1 → 3',
      `zones: ${three.zone} → ${three.zones.join(', ')}`,
      `Subnet 10.0.4.0/23 in ${three.zones[1]}`,
      expect.stringMatching(/^Give the subnet 10.0.4.0\/23 the route table rtb-/),
      "Master 3's Elastic IP",
    ]),
  );

  const changes = await me.changesOf(() => me.up({ masterType: 't3.large' }));
  const order = changes.flatMap(({ action, outcome }) =>
    /^(Run|Terminate)Instances/.test(action) && outcome === 'ok' ? action : [],
  );
  expect(order).toEqual(Array.from({ length: 3 }).flatMap(() => ['TerminateInstances', 'RunInstances']));
  const after = await me.status();
  expect([addressesIn({ ...three, ...after }), after.problems, me.questions]).toEqual([addressesIn(three), [], []]);
  expect((await failureOf(me.up({ zones: 2 }))).message).toContain('leaves that out');
});

test('a new master that dies is launched once more, however many were replaced before it', async () => {
  const [, , third] = masterIds(await inspector(cloud).up({ minions: 0, masters: 3 }));
  cloud.inject({ kind: 'kill-pending', skip: 1 });
  const before = starts().length;
  expect((await failureOf(me.up({ masterType: 't3.large' }))).message).toContain('ended before it ran');
  expect(starts().length - before, 'the first master, and two tries at the second').toBe(3);
  expect(masterIds(await me.status())).toContain(third);
});

test('with two masters gone and the first one’s zone full, the other comes back and gets its disk', async () => {
  const before = await inspector(cloud).up({ minions: 0, masters: 3 });
  const [first, second, third] = masterIds(before);
  const disk = await diskIdOf(second!);
  for (const id of [first!, second!]) await terminateMaster(cloud.ec2, id);
  cloud.inject({ kind: 'capacity', instances: 0, zone: before.zones[0] });
  expect((await failureOf(me.up())).message).toContain('Master 1 is gone');
  const [added, ...others] = masterIds(await me.status());
  expect([await diskIdOf(added!), others]).toEqual([disk, [third]]);

  expect((await failureOf(me.replace([third!]))).message).toContain('Master 1 is gone');
  expect(problemCodes(await me.status())).not.toContain('master-outdated');
});

test('a first-release cluster keeps its shape until it gets three masters, in its one zone', async () => {
  const before = await upAsFirstRelease(cloud);
  expect(await me.changesOf(() => me.up())).toEqual([]);
  const [old] = masterIds(before);
  expect(await diskIdOf(old!)).toBeUndefined();
  expect((await failureOf(me.up({ zones: 3 }))).message).toContain('one subnet fills its node range');

  const changes = await me.changesOf(() => me.up({ masters: 3 }));
  const keepsRoot = changes.findIndex(
    ({ params }) => params['BlockDeviceMapping.1.Ebs.DeleteOnTermination'] === 'false',
  );
  expect(keepsRoot).toBeGreaterThan(changes.findIndex(({ action }) => action === 'CreateVolume'));
  expect(keepsRoot).toBeLessThan(changes.findIndex(({ action }) => action === 'TerminateInstances'));
  const after = await me.status();
  expect([masterIds(after).length, masterIds(after).includes(old!), after.zones]).toEqual([3, false, before.zones]);
  expect(mastersOf(after)[0]).toMatchObject(addressesIn(before)[0]!);
});

describe('restore', () => {
  test('a damaged or a foreign backup is refused before anything changes', async () => {
    await inspector(cloud).up({ minions: 1, backups: true });
    for (const [kind, words] of [
      ['damaged', 'is damaged'],
      ['foreign', "not this cluster's"],
    ] as const) {
      await putBackup(cloud, { kind });
      expect(await me.changesOf(async () => expect((await failureOf(me.restore())).message).toContain(words))).toEqual(
        [],
      );
    }
  });

  test('one that finds no capacity for its master goes on with another type', async () => {
    await inspector(cloud).up({ minions: 0, backups: true });
    await putBackup(cloud);
    cloud.inject({ kind: 'capacity', instances: 0, instanceType: 't3.medium' });
    expect((await failureOf(me.restore())).message).toMatch(/capacity|no spare/i);
    const report = await me.restore(undefined, { settings: { masterType: 't3.large' } });
    expect(mastersOf(report)).toMatchObject([{ instanceType: 't3.large' }]);
  });

  test('the fence waits for a minion whose tag a search misses', async () => {
    const [fenced, untagged] = [minion({ id: 'i-1', tags: { [FENCED_TAG]: 'b' } }), minion({ id: 'i-2' })];
    const searches = [[fenced, untagged], [fenced], [fenced, { ...untagged, tags: fenced.tags }]];
    const session = { clock: cloud.clock, place: { name: 'n' }, aws: { pages: async () => searches.shift() } };
    const store = { cluster: { restore: { tagged: { count: 2, at: cloud.clock.now() } } } };
    expect(idsOf(await fencedMinions(session as never, store as never))).toEqual(['i-1', 'i-2']);
  });

  test('it says what is lost, fences the minions before a master starts, and launches others', async () => {
    const before = await me.up({ minions: 2, backups: true });
    await putBackup(cloud);
    await destroyMaster(cloud.ec2, masterIds(before)[0]!, settle);
    expect((await failureOf(me.up())).remedy).toContain('kube-up restore');

    const changes = await me.changesOf(() => me.restore());
    expect(me.questions.map(({ lines }) => lines.join('\n'))).toEqual([
      expect.stringMatching(/Fence 2 minions[^]*default\/arena \(3\)[^]*is lost/),
    ]);
    const actions = changes.map(({ action }) => action);
    expect(actions.slice(0, actions.indexOf('RunInstances'))).toContain('CreateTags');
    expect(starts()).toEqual(['create', 'restore']);
    const { nodes } = await me.up();
    expect(nodes.filter(({ fenced }) => fenced).map(({ id }) => id)).toEqual(minionIds(before));
    expect(nodes.filter(({ role, fenced }) => role === 'minion' && !fenced)).toHaveLength(2);
  });
});
