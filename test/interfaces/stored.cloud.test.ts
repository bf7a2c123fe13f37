// What a release stored in an account must be found again, and what a later one stored must be left alone.
import type { Tag } from '@aws-sdk/client-s3';
import { execa } from 'execa';
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { renderBootScript } from '../../src/machines/boot/user-data.js';
import { listClusters } from '../../src/operations/index.js';
import { openBackup } from '../../src/provision/backups/open.js';
import { storedSettings } from '../../src/provision/index.js';
import { withSession } from '../../src/provision/session.js';
import { KEY_FILES } from '../../src/records/backups/keys.js';
import { NEWEST_FORMAT } from '../../src/records/schemas.js';
import { Store } from '../../src/records/store.js';
import { master } from '../machines/boot/boots.js';
import { useCloud } from '../support/cloud.js';
import type { Snapshot } from '../support/cloud-snapshot.js';
import { Operator } from '../support/operator.js';
import { temporaryFolder } from '../support/temporary.js';
import { expectAllRefused } from './commands.js';
import { PARAMETERS, stored, storedJson, storedPath, storedRecord } from './stored.js';

// pull-secret reads its password from there.
vi.spyOn(process, 'stdin', 'get').mockImplementation(() => Readable.from([Buffer.from('password')]) as never);

const cloud = useCloud({ emptyPages: false });
const me = new Operator(cloud);
const studio = { name: 'studio' };

async function putParameters(parameters: Record<string, object | string>) {
  for (const [Name, record] of Object.entries(parameters)) {
    const Value = typeof record === 'string' ? record : JSON.stringify(record);
    await cloud.ssm.putParameter({ Name, Value, Type: 'String', Overwrite: true });
  }
}

test("resources get the first release's tags, and besides them only a slot and a machine's inputs", async () => {
  await me.up({ ...studio, minions: 1 });
  const snapshot = await cloud.snapshot();
  for (const [kind, expected] of Object.entries(JSON.parse(stored('tags.json')) as Record<string, object[]>)) {
    const tags = (snapshot[kind as keyof Snapshot] as Snapshot['vpcs'])
      .map(({ Tags = [] }) => Object.fromEntries(Tags.map(({ Key = '', Value = '' }) => [Key, Value])))
      .filter(({ Name }) => Name?.startsWith('studio'));
    const hasSlot = ['subnets', 'addresses', 'instances'].includes(kind);
    const inputs = kind === 'instances' && { 'kube-up.dev/inputs': expect.stringMatching(/^image=ami-/) };
    expect(
      tags.sort((a, b) => a.Name!.localeCompare(b.Name!)),
      kind,
    ).toEqual(
      expected.map((old, n) => ({ ...old, ...(hasSlot && n === 0 && { 'kube-up.dev/slot': '0' }), ...inputs })),
    );
  }
});

test("the first release's records are found by their names, and down removes them", async () => {
  await putParameters(PARAMETERS);
  expect(await storedSettings(me.options({ settings: studio }))).toMatchObject(storedRecord('cluster')[1].settings!);
  await me.down({ settings: studio });
  expect((await cloud.snapshot()).parameters).toEqual([]);
});

test('a backup of 0.2.0 is found under either of its names, and opens with the stored key', async () => {
  await putParameters(storedJson('ssm.json', '0.2.0'));
  const { name: Bucket, objects } = storedJson<{ name: string; objects: object }>('bucket.json', '0.2.0');
  await cloud.s3.createBucket({ Bucket });
  const Body = await readFile(storedPath('backup.age', '0.2.0'));
  for (const [Key, Metadata] of Object.entries(objects) as [string, { id: string }][]) {
    await cloud.s3.putObject({ Bucket, Key, Metadata, Body });
    const opened = await withSession(me.options({ settings: studio }), async (session) =>
      openBackup(session, await Store.read(session.aws, studio.name), undefined),
    );
    expect(opened).toMatchObject({
      id: Metadata.id,
      kubernetes: 'v1.34.3',
      summary: { fleets: [{ name: 'arena', size: 3 }], matches: 1, nodes: 2 },
      stored: { url: `s3://${Bucket}/${Key}` },
    });
    await cloud.s3.deleteObject({ Bucket, Key });
  }
});

test('down leaves the backups that 0.2.0 kept, and their key', async () => {
  const kept = storedJson<{ bucket: string; tags: Tag[]; parameters: Record<string, string> }>(
    'kept-backups.json',
    '0.2.0',
  );
  await cloud.s3.createBucket({ Bucket: kept.bucket });
  await cloud.s3.putBucketTagging({ Bucket: kept.bucket, Tagging: { TagSet: kept.tags } });
  await putParameters(kept.parameters);
  expect(await me.changesOf(() => me.down({ settings: studio }))).toEqual([]);
});

test("a new master finds etcd's data, the keys and the fence on a data disk of 0.2.0", async () => {
  const { label, mountedAt, files } = storedJson<{ label: string; mountedAt: string; files: string[] }>(
    'data-disk.json',
    '0.2.0',
  );
  const folder = await temporaryFolder();
  for (const file of files) {
    await mkdir(dirname(join(folder, 'disk', file)), { recursive: true });
    await writeFile(join(folder, 'disk', file), master.clientCaCert);
  }
  // The boot stops where kubeadm would take over.
  const commands = `echo $DATA_LABEL $DATA
    DATA=disk PKI=pki CONFIG=kubeadm.yaml INSTANCE_ID=i-0 PRIVATE_IP=10.0.0.4 CGROUP_DRIVER=systemd
    kubeadm() { exit 0; }
    serve_cluster`;
  const input = renderBootScript({ ...master, start: 'fail' }).replace(/main\n$/, () => commands);
  expect((await execa('bash', { input, cwd: folder })).stdout).toBe(`${label} ${mountedAt}`);
  expect(await readdir(join(folder, 'pki'), { recursive: true })).toEqual(expect.arrayContaining(KEY_FILES));
  expect(await readFile(join(folder, 'kubeadm.yaml'), 'utf8')).toContain('pki/fence.yaml');
});

test.each(['cluster', 'recent', 'secrets', 'links'])(
  'a newer %s record stops every command that writes',
  async (kind) => {
    const [name, record] = storedRecord(kind);
    await putParameters({ ...PARAMETERS, [name]: { ...record, format: NEWEST_FORMAT + 1 } });
    const { endpoint, region, credentials } = cloud;
    const env = { HOME: await temporaryFolder() };
    await expectAllRefused({ settings: { ...studio, endpoint, region }, credentials, env }, /A newer kube-up wrote/);
    expect(cloud.calls.filter(({ changing }) => changing)).toEqual([]);
  },
);

test('a newer lock stops every command that would take it', async () => {
  await me.up({ ...studio, minions: 1 });
  await putParameters({ '/kube-up/studio/lock/9999999999999': { format: NEWEST_FORMAT + 1 } });
  const changes = await me.changesOf(async () => {
    await expect(me.up({ ...studio, minions: 2 })).rejects.toThrow('A newer kube-up wrote');
    for (const command of [me.grow, me.shrink, me.down]) {
      await expect(command({ settings: studio })).rejects.toThrow('A newer kube-up wrote');
    }
  });
  expect(changes).toEqual([]);
});

test('a newer local cloud stops every command that writes to it, and no command for another cluster', async () => {
  const [home, name] = [await temporaryFolder(), `newer-${process.pid}`];
  const [folder, text] = [join(home, 'local', name), '{"format":2}'];
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, 'cloud.json'), text);
  const env = { PATH: process.env.PATH, HOME: home, KUBE_UP_HOME: home };
  await expectAllRefused({ settings: { name, local: true }, env }, /made by a newer kube-up/);
  expect(await readFile(join(folder, 'cloud.json'), 'utf8')).toBe(text);
  expect(await listClusters({ ...me.options(), env })).toEqual([]);
});
