// One cluster with backups, on the emulator, from `up` to `down`. The tests run in order.
import { createPrivateKey } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { S3 } from '@aws-sdk/client-s3';
import { SSM } from '@aws-sdk/client-ssm';
import { generateX25519Identity } from 'age-encryption';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { deleteBucket } from '../../../src/aws/index.js';
import { MINUTE } from '../../../src/base/clock.js';
import { openBackup } from '../../../src/provision/backups/open.js';
import { backup, listBackups } from '../../../src/provision/index.js';
import { withSession } from '../../../src/provision/session.js';
import { Store } from '../../../src/records/store.js';
import {
  fakeSnapshot,
  newClusterKeys,
  putBackup,
  type TestBackup,
  usualClusterKeys,
  withStore,
} from '../../support/backups.js';
import type { Snapshot } from '../../support/cloud-snapshot.js';
import { TestCloud } from '../../support/cloud.js';
import { failureOf, inspector, Operator, problemCodes } from '../../support/operator.js';

const cloud = new TestCloud();
const me = new Operator(cloud);
const ON = { minions: 0, backups: true };
let empty: Snapshot;

beforeAll(async () => {
  await cloud.start();
  await cloud.reset();
  empty = await cloud.snapshot();
});
afterEach(() => cloud.front.liftFaults());
afterAll(() => cloud.stop());

const stored = () => withStore(cloud, 'kube-up', async (store) => store);
const bucket = async () => (await stored()).cluster!.backups!.bucket;
const open = (id?: string) =>
  withSession(me.options(), async (session) => openBackup(session, await Store.read(session.aws, 'kube-up'), id));
const ids = async () => (await listBackups(me.options())).map(({ id }) => id);

async function refusalOf(work: Promise<unknown>) {
  const { message, remedy } = await failureOf(work);
  return `${message} ${remedy}`;
}

test('without backups nothing calls S3 or IAM, and without the rights they are not turned on', async () => {
  await me.up({ minions: 0 });
  expect(await ids()).toEqual([]);
  expect(await refusalOf(open())).toMatch(/never turned on.*up --backups/);
  expect(await refusalOf(backup(me.options()))).toMatch(/turned off.*up --backups/);
  expect(cloud.calls.filter(({ service }) => ['s3', 'iam'].includes(service))).toEqual([]);

  cloud.inject({ kind: 'deny', action: 'ListBuckets' });
  expect(await refusalOf(me.up(ON))).toMatch('OnlyForBackups');
  expect((await stored()).cluster!.settings.backups).toBeUndefined();
});

test('up makes one bucket, one key and a role, although it is stopped and replies are lost', async () => {
  const lift = cloud.inject({ kind: 'deny', action: 'PutBucketTagging' });
  await failureOf(me.up(ON));
  lift();
  // As many organizations do. A new bucket is private without it.
  cloud.inject({ kind: 'deny', action: 'PutPublicAccessBlock' });
  cloud.inject({ kind: 'drop-reply', action: 'CreateBucket', times: 1 });
  cloud.inject({ kind: 'drop-reply', action: 'PutParameter', mentions: 'backup-key', times: 1 });
  expect(problemCodes(await me.up({ tags: { team: 'games' } }))).toEqual([]);

  const Bucket = await bucket();
  const { buckets, parameters, profiles } = await cloud.snapshot();
  expect(buckets.map(({ Name }) => Name)).toEqual([Bucket]);
  expect(parameters.filter(({ Name }) => Name!.endsWith('/backup-key'))).toMatchObject([{ Type: 'SecureString' }]);
  expect(profiles).toHaveLength(1);
  expect((await cloud.s3.getBucketTagging({ Bucket })).TagSet).toContainEqual({ Key: 'team', Value: 'games' });
  const { Rules } = await cloud.s3.getBucketLifecycleConfiguration({ Bucket });
  expect(Rules?.map((rule) => [rule.Filter?.Prefix, rule.Expiration, rule.NoncurrentVersionExpiration])).toEqual([
    ['', undefined, { NoncurrentDays: 7 }],
    ['backups/', { Days: 7 }, undefined],
  ]);
  // S3 does not show those rules yet.
  expect(await me.changesOf(() => me.up())).toEqual([]);
  await cloud.pass(5 * MINUTE);
  expect(problemCodes(await me.status())).toEqual([]);
  expect(await refusalOf(open())).toMatch('holds none');
});

test('the masters can add a backup, and can read, replace or delete no earlier one, nor read the key', async () => {
  const { id, bucket: Bucket } = await putBackup(cloud);
  const [master] = await me.instances('master');
  const config = {
    endpoint: cloud.endpoint,
    region: cloud.region,
    credentials: await cloud.credentialsOf(master!.InstanceId!),
  };
  const [s3, ssm] = [new S3(config), new SSM(config)];
  const earlier = { Bucket, Key: `backups/${id}.age` };
  const { folder } = await stored();
  await s3.putObject({ Bucket, Key: 'backups/stray', Body: 'new', IfNoneMatch: '*' });
  await expect(s3.putObject({ ...earlier, Body: 'x', IfNoneMatch: '*' })).rejects.toMatchObject({
    name: 'PreconditionFailed',
  });
  for (const forbidden of [
    () => s3.putObject({ ...earlier, Body: 'x' }),
    () => s3.getObject(earlier),
    () => s3.deleteObject(earlier),
    () => s3.deleteObject({ Bucket, Key: 'newest.age' }),
    () => s3.deleteBucketLifecycle({ Bucket }),
    () => ssm.getParameters({ Names: [`${folder}/backup-key`] }),
    () => ssm.getParametersByPath({ Path: folder }),
  ]) {
    await expect(forbidden(), String(forbidden)).rejects.toMatchObject({
      name: expect.stringMatching(/^AccessDenied/),
    });
  }
});

test('the newest is listed and opened once all the others have expired', async () => {
  const [first] = await ids();
  const { id, takenAt, keys, summary, snapshot, bucket: Bucket } = await putBackup(cloud);
  expect(await ids()).toEqual([id, first]);
  expect((await open(first)).id).toBe(first);

  // What the lifecycle rule does in a week.
  const { Contents = [] } = await cloud.s3.listObjectsV2({ Bucket, Prefix: 'backups/' });
  for (const { Key } of Contents) await cloud.s3.deleteObject({ Bucket, Key });
  expect(await ids()).toEqual([id]);
  cloud.inject({ kind: 'drop-reply', action: 'GetObject', times: 2 });
  const opened = await open();
  expect(opened).toMatchObject({ id, takenAt, keys, summary, kubernetes: 'v1.34.3' });
  expect(gunzipSync(opened.snapshot).equals(snapshot)).toBe(true);
  expect(await refusalOf(open(first))).toMatch(/no backup ".*list backups/);
});

/** A key file that carries the CA's public half beside a private half of its own. */
async function forgedKeys() {
  const [ours, theirs] = [await usualClusterKeys(), await newClusterKeys()];
  const derOf = (pem: string) => createPrivateKey(pem).export({ type: 'sec1', format: 'der' });
  const key = Buffer.concat([derOf(theirs['ca.key']!).subarray(0, -64), derOf(ours['ca.key']!).subarray(-64)]);
  const forged = createPrivateKey({ key, type: 'sec1', format: 'der' }).export({ type: 'sec1', format: 'pem' });
  return { ...ours, 'ca.key': forged.toString() };
}

test.each<{ rule: string; given: () => TestBackup | Promise<TestBackup>; says: RegExp }>([
  { rule: 'a flipped bit', given: () => ({ kind: 'damaged' }), says: /is damaged/ },
  { rule: 'a cut snapshot', given: () => ({ snapshot: fakeSnapshot().subarray(0, 9000) }), says: /damaged.*checksum/ },
  { rule: 'a copy under a later name', given: () => ({ id: '20200101-000000-000' }), says: /copy of the backup 2020/ },
  { rule: 'another key', given: () => ({ kind: 'foreign' }), says: /not this cluster's.*another key/ },
  {
    rule: 'another cluster',
    given: () => ({ cluster: { name: 'eu', region: cloud.region, account: '123456789012', folder: '/kube-up/eu/0' } }),
    says: /not this cluster's.*named eu/,
  },
  { rule: 'another CA', given: async () => ({ keys: await newClusterKeys() }), says: /not this cluster's.*authority/ },
  { rule: 'our CA without its key', given: async () => ({ keys: await forgedKeys() }), says: /ca\.key is not the key/ },
])('$rule is refused, and the backup before it is named', async ({ given, says }) => {
  const before = await putBackup(cloud);
  await putBackup(cloud, await given());
  const refusal = await refusalOf(open());
  expect(refusal).toMatch(says);
  expect(refusal).toContain(`kube-up restore ${before.id}`);
});

test('up mends the retention, and the cluster can be used with no rights to S3', async () => {
  const Rules = [{ Status: 'Enabled' as const, Filter: { Prefix: '' }, Expiration: { Days: 1 } }];
  await cloud.s3.putBucketLifecycleConfiguration({ Bucket: await bucket(), LifecycleConfiguration: { Rules } });
  const lift = cloud.inject({ kind: 'deny', mentions: await bucket() });
  expect(problemCodes(await me.status())).toEqual([]);
  lift();
  expect(problemCodes(await me.status())).toEqual(['resource-differs']);
  await cloud.s3.deletePublicAccessBlock({ Bucket: await bucket() });
  expect(problemCodes(await me.up())).toEqual([]);
  await cloud.pass(5 * MINUTE);
  expect(problemCodes(await me.status())).toEqual([]);
});

test.each([
  { name: 'S3 holds back', faults: [] },
  {
    name: 'another account has taken',
    faults: [
      { kind: 'error', action: 'CreateBucket', code: 'BucketAlreadyExists', status: 409 },
      { kind: 'deny', action: 'GetBucketTagging' },
      { kind: 'deny', action: 'GetPublicAccessBlock' },
      { kind: 'deny', action: 'GetBucketLifecycleConfiguration' },
    ] as const,
  },
])('a deleted bucket whose name $name gets another, which the masters may write to', async ({ faults }) => {
  const former = await bucket();
  await withStore(cloud, 'kube-up', (_, aws) => deleteBucket(aws, { name: former, account: '123456789012' }));
  for (const fault of faults) cloud.inject({ ...fault, mentions: former });
  expect(problemCodes(await me.status())).toEqual(['resource-missing']);
  expect(problemCodes(await me.up())).toEqual([]);

  const Bucket = await bucket();
  expect(Bucket).not.toBe(former);
  expect((await cloud.snapshot()).buckets).toMatchObject([{ Name: Bucket }]);
  await cloud.pass(MINUTE);
  const credentials = await cloud.credentialsOf((await me.instances('master'))[0]!.InstanceId!);
  const s3 = new S3({ endpoint: cloud.endpoint, region: cloud.region, credentials });
  await expect(s3.putObject({ Bucket, Key: 'newest.age', Body: 'new' })).resolves.toHaveProperty('ETag');
});

test('turned off, the role goes and the backups stay; a lost key is told of, and replaced', async () => {
  const { id } = await putBackup(cloud);
  expect(problemCodes(await inspector(cloud).up({ backups: false }))).toEqual([]);
  expect((await cloud.snapshot()).roles).toEqual([]);
  expect((await open()).id).toBe(id);

  const Name = `${(await stored()).folder}/backup-key`;
  await cloud.ssm.putParameter({ Name, Value: await generateX25519Identity(), Overwrite: true });
  expect(await refusalOf(open())).toMatch(/does not hold the key.*history/);
  await cloud.ssm.deleteParameter({ Name });
  expect(await refusalOf(open())).toMatch('backup-key is gone');
  await cloud.pass(31_000);
  const { plan } = await inspector(cloud).up(ON);
  expect(JSON.stringify(plan)).toMatch('opens none of the earlier');
  expect(await refusalOf(open(id))).toMatch('another key');
  expect((await putBackup(cloud)).id).toBe((await open()).id);
});

test('down keeps the bucket and its key if told to, and no later down takes them', async () => {
  const { parameters } = await stored();
  const Bucket = await bucket();
  const keyParameter = `/kube-up/kept.backups/${Bucket}`;
  const { plan, keptBackups } = await inspector(cloud).down({ keepBackups: true });
  expect(keptBackups).toEqual([{ bucket: Bucket, keyParameter }]);
  expect(plan.changes.filter(({ what }) => what.includes(Bucket))).toMatchObject([{ action: 'change' }]);
  expect((await me.down()).found).toBe(false);

  const { value } = parameters.find(({ name }) => name.endsWith('/backup-key'))!;
  const left = await cloud.snapshot();
  expect(left).toEqual({ ...empty, buckets: [expect.anything()], parameters: [expect.anything()] });
  expect(left.parameters).toMatchObject([{ Name: keyParameter, Value: value, Type: 'SecureString' }]);
});

test('with no records down finds the bucket by its tag, and empties it of every version', async () => {
  const { buckets, parameters } = await cloud.snapshot();
  const Bucket = buckets[0]!.Name!;
  await cloud.ssm.deleteParameter({ Name: parameters[0]!.Name });
  await cloud.s3.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: 'Enabled' } });
  await cloud.s3.deleteObject({ Bucket, Key: 'newest.age' });
  // Its name begins as ours does.
  const other = { Bucket: 'kube-up-backups-kube-up-eu-0123456789ab' };
  await cloud.s3.createBucket(other);
  await cloud.s3.putBucketTagging({
    ...other,
    Tagging: { TagSet: [{ Key: 'kube-up.dev/cluster', Value: 'kube-up-eu' }] },
  });

  cloud.inject({ kind: 'drop-reply', action: 'DeleteBucket', times: 1 });
  expect((await me.down()).plan.changes).toContainEqual({ action: 'delete', what: expect.stringContaining(Bucket) });
  await cloud.s3.deleteBucket(other);
  expect(await cloud.snapshot()).toEqual(empty);
});
