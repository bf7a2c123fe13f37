// The program on the masters, with its own rights in Kubernetes and in AWS, and an etcd that is set up as kubeadm does it.
import 'reflect-metadata';
import * as x509 from '@peculiar/x509';
import { createPrivateKey, KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { callEtcd, type Etcd } from '../../src/backup/etcd.js';
import { runBackups } from '../../src/backup/run.js';
import { issueCertificate } from '../../src/base/certificates.js';
import { type Clock, DAY, systemClock } from '../../src/base/clock.js';
import { applyInOrder } from '../../src/install/apply.js';
import { backUpNow, readBackupState, viewGuard } from '../../src/install/index.js';
import { objectsForCluster } from '../../src/install/objects.js';
import { KubeClient, Lease } from '../../src/kube/index.js';
import { Catalog, ownedBy } from '../../src/machines/index.js';
import { firstBackup } from '../../src/provision/backups/first.js';
import { openBackup } from '../../src/provision/backups/open.js';
import type { Step } from '../../src/provision/graph/step.js';
import { listBackups } from '../../src/provision/index.js';
import { mastersRole } from '../../src/provision/masters/role.js';
import { installSettingsOf } from '../../src/provision/records.js';
import { relockFor } from '../../src/provision/relock.js';
import { withSession } from '../../src/provision/session.js';
import { factsOf, settingsOf } from '../../src/provision/survey/facts.js';
import { mastersIn, takeInventory } from '../../src/provision/survey/inventory.js';
import { takeSurvey } from '../../src/provision/survey/survey.js';
import { Store } from '../../src/records/store.js';
import { BACKUP } from '../../src/reports/backups.js';
import { Node } from '../../src/resources/core/index.js';
import { Fleet } from '../../src/resources/index.js';
import { createLog } from '../../src/runtime/log.js';
import { type ApiServer, freePort, startApiServer } from '../support/api-server.js';
import { usualClusterKeys, withStore } from '../support/backups.js';
import { TestCloud } from '../support/cloud.js';
import { inspector } from '../support/operator.js';

const cloud = new TestCloud();
const me = inspector(cloud);
const eventually = { timeout: 60_000 };
const start = Date.now();
/** Four times as fast, so that the pauses between attempts are short. */
const clock: Clock = {
  now: () => start + (Date.now() - start) * 4,
  after: (ms, action) => systemClock.after(ms / 4, action),
};
let server: ApiServer;
let etcd: Etcd;
let pki: string;

async function tellEtcd(path: string, body: object) {
  for await (const message of callEtcd(etcd, path, body)) return message;
}

const put = (key: string, value: Buffer) =>
  tellEtcd('/v3/kv/put', { key: Buffer.from(key).toString('base64'), value: value.toString('base64') });

async function startEtcd() {
  const keys = await usualClusterKeys();
  const authority = { cert: keys['etcd/ca.crt']!, key: keys['etcd/ca.key']! };
  const validity = { now: Date.now(), lifetimeMs: DAY };
  const client = await issueCertificate(authority, { ...validity, usage: 'client', commonName: 'healthcheck' });
  pki = join(server.programs.folder, 'pki');
  await mkdir(join(pki, 'etcd'), { recursive: true });
  const files = { ...keys, 'etcd/healthcheck-client.crt': client.cert, 'etcd/healthcheck-client.key': client.key };
  await Promise.all(Object.entries(files).map(([file, pem]) => writeFile(join(pki, file), pem)));
  await issueServerCertificate(authority);

  const [url, peers] = [`https://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const flags = {
    ...{ 'data-dir': 'member-data', 'unsafe-no-fsync': true, 'heartbeat-interval': 10, 'election-timeout': 100 },
    ...{ 'listen-client-urls': url, 'advertise-client-urls': url, 'listen-peer-urls': peers },
    ...{ 'initial-advertise-peer-urls': peers, 'initial-cluster': `default=${peers}`, 'client-cert-auth': true },
    ...{ 'cert-file': 'pki/etcd/server.crt', 'key-file': 'pki/etcd/server.key', 'trusted-ca-file': 'pki/etcd/ca.crt' },
  };
  server.programs.start(
    'member',
    Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
    'etcd',
  );
  etcd = { url, ca: authority.cert, ...client, signal: new AbortController().signal };
  await vi.waitFor(() => put('/filler', randomBytes(300_000)), eventually);
}

/** The gateway is etcd's own client, so this certificate must serve both usages. */
async function issueServerCertificate(authority: { cert: string; key: string }) {
  const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const { publicKey, privateKey } = await webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const signer = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const cert = await x509.X509CertificateGenerator.create({
    ...{ subject: 'CN=etcd', issuer: new x509.X509Certificate(authority.cert).subjectName, publicKey },
    signingKey: await webcrypto.subtle.importKey('pkcs8', signer, algorithm, false, ['sign']),
    signingAlgorithm: algorithm,
    extensions: [new x509.SubjectAlternativeNameExtension([{ type: 'ip', value: '127.0.0.1' }])],
  });
  await writeFile(join(pki, 'etcd/server.crt'), cert.toString('pem'));
  await writeFile(join(pki, 'etcd/server.key'), KeyObject.from(privateKey).export({ type: 'pkcs8', format: 'pem' }));
}

beforeAll(async () => {
  const startCloud = async () => {
    await cloud.start();
    await cloud.reset();
    await me.up({ minions: 0, backups: true });
  };
  await Promise.all([
    startCloud(),
    startApiServer()
      .then((started) => (server = started))
      .then(startEtcd),
  ]);
  const settings = await withSession(me.options(), async (session) => {
    const store = await Store.read(session.aws, 'kube-up');
    await store.update('secrets', { clusterCaCert: (await usualClusterKeys())['ca.crt'] });
    return installSettingsOf(store, settingsOf(session, {}, store.cluster!.settings));
  });
  const objects = objectsForCluster(settings, (program) => gzipSync(program));
  const isNeeded = ({ kind = '', metadata }: (typeof objects)[number]) =>
    ['Namespace', 'CustomResourceDefinition'].includes(kind) || metadata.name.includes('backup');
  await applyInOrder(server.admin, objects.filter(isNeeded));
});
afterAll(() => Promise.all([server?.close(), cloud.stop()]));

/** Runs the program as on a master, until the test ends or it is stopped. */
async function startProgram(node: string, changes: { etcdUrl?: string } = {}) {
  const [master] = await me.instances('master');
  const api = new KubeClient(await server.connectionFor(BACKUP.namespace, BACKUP.name));
  const scratch = join(server.programs.folder, node);
  await mkdir(scratch, { recursive: true });
  const stop = new AbortController();
  const running = runBackups({
    ...{ api, clock, pki, scratch, node, identity: node, etcdUrl: etcd.url, ...changes },
    settings: { name: 'kube-up', region: cloud.region, folder: (await stored()).folder },
    endpoint: cloud.endpoint,
    credentials: await cloud.credentialsOf(master!.InstanceId!),
    log: createLog('silent'),
    signal: stop.signal,
  });
  const end = async () => {
    stop.abort();
    await running;
    api.close();
    expect(await readdir(scratch)).toEqual([]);
  };
  onTestFinished(end);
  return end;
}

const stored = () => withStore(cloud, 'kube-up', async (store) => store);
const ids = async () => (await listBackups(me.options())).map(({ id }) => id);
const leader = async () => (await server.admin.get(Lease, BACKUP)).spec.holderIdentity;
const now = (attempts?: number) => backUpNow(server.admin, { clock }, attempts);

/** As `up` would, had it found this API server and nothing amiss. `meanwhile` comes between the survey and the step. */
function runStep(step: Step<unknown>, meanwhile?: () => Promise<unknown>) {
  return withSession({ ...me.options(), clock }, async (session) => {
    const survey = await takeSurvey(session);
    const settings = settingsOf(session, {}, survey.store.cluster!.settings);
    const facts = await factsOf(session, survey, settings, { upgrades: true });
    await meanwhile?.();
    const relock = relockFor({ command: 'up' }, survey.store);
    const rest = { relock, catalog: new Catalog(session), resize: undefined, bystanders: new Set<string>() };
    const masters = mastersIn(await takeInventory(session.aws, ownedBy('kube-up')));
    const inputs = { api: server.admin, masters };
    const role = { ...facts.role!, guard: { isInstalled: true, pods: [] } };
    await step.run({ ...session, ...facts, ...rest, role, onSaw: () => undefined }, inputs);
    return masters.map(({ id }) => id);
  });
}

test('an etcd with no cluster in it is not backed up', async () => {
  await startProgram('a');
  await expect(now(1)).rejects.toThrow(/On a: .*holds no Kubernetes cluster/);
  expect(await ids()).toEqual([]);
  await put('/registry/namespaces/kube-system', Buffer.from('{}'));
});

test('up waits for a first backup, which holds the data, the keys and a summary', async () => {
  const template = { spec: { template: { spec: { containers: [{ name: 'game', image: 'none' }] } } } };
  const fleet = { metadata: { name: 'arena', namespace: 'default' }, spec: { replicas: 3, template } };
  await server.admin.create(Fleet, fleet as unknown as Fleet);
  await server.admin.create(Node, { metadata: { name: 'i-minion' } });
  const mark = randomBytes(32);
  await put('/mark', mark);
  await startProgram('a');
  await runStep(firstBackup);

  const store = await stored();
  expect(store.cluster!.backups!.started).toBe(true);
  const opened = await withSession(me.options(), (session) => openBackup(session, store, undefined));
  expect(opened.keys).toEqual(await usualClusterKeys());
  expect(opened.kubernetes).toMatch(/^v1\.\d+\.\d+/);
  expect(opened.summary).toEqual({ fleets: [{ name: 'arena', namespace: 'default', size: 3 }], matches: 0, nodes: 1 });
  expect(gunzipSync(opened.snapshot).includes(mark)).toBe(true);
});

test('a master that cannot back up gives way, and two that can store one backup between them', async () => {
  const before = await ids();
  await startProgram('broken', { etcdUrl: `https://127.0.0.1:${await freePort()}` });
  await expect.poll(leader, eventually).toBe('broken');
  await Promise.all([startProgram('a'), startProgram('b')]);
  cloud.inject({ kind: 'drop-reply', action: 'PutObject', mentions: 'backups/', times: 1 });
  const id = await now();
  expect(await ids()).toEqual([id, ...before]);
  expect(await leader()).not.toBe('broken');
  expect((await readBackupState(server.admin)).failure).toBeUndefined();
});

test('nothing is stored while a restore has not finished, nor without a quorum', async () => {
  const before = await ids();
  const setRestore = (restore?: { backup: string; phase: 'begun' }) =>
    withStore(cloud, 'kube-up', (store) => store.update('cluster', { restore }));
  await setRestore({ backup: before[0]!, phase: 'begun' });
  const stop = await startProgram('a');
  await expect(now(1)).rejects.toThrow('A restore has not finished');
  expect((await readBackupState(server.admin)).failure?.isRestoring).toBe(true);
  await stop();
  await setRestore();

  // A second member that never starts.
  await tellEtcd('/v3/cluster/member/add', { peerURLs: [`http://127.0.0.1:${await freePort()}`] });
  await startProgram('a');
  await expect(now(1)).rejects.toThrow('no quorum');
  expect(await ids()).toEqual(before);
});

test('a master that was launched after the survey is guarded, and gets the profile', async () => {
  const { ImageId, SubnetId, Tags = [] } = (await me.instances('master'))[0]!;
  const tags = [...Tags.filter(({ Key }) => Key !== 'kube-up.dev/slot'), { Key: 'kube-up.dev/slot', Value: '1' }];
  const masters = await runStep(mastersRole, async () => {
    const TagSpecifications = [{ ResourceType: 'instance' as const, Tags: tags }];
    await cloud.ec2.runInstances({
      ImageId,
      SubnetId,
      TagSpecifications,
      InstanceType: 'c7i.large',
      MinCount: 1,
      MaxCount: 1,
    });
    await cloud.pass(20_000);
  });
  expect(masters).toHaveLength(2);
  expect((await viewGuard(server.admin, masters)).isInstalled).toBe(true);
  const { IamInstanceProfileAssociations = [] } = await cloud.ec2.describeIamInstanceProfileAssociations();
  expect(IamInstanceProfileAssociations.map(({ InstanceId }) => InstanceId).sort()).toEqual(masters.toSorted());
});
