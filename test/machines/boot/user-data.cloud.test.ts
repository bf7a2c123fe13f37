import { execa } from 'execa';
import fc from 'fast-check';
import { createHash } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, onTestFinished, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { publicKeyPin } from '../../../src/base/certificates.js';
import { numberToAddress, parseCidr, podCidrOf } from '../../../src/base/cidr.js';
import { packagePath, readTemplate } from '../../../src/base/package-files.js';
import { bootFailureIn } from '../../../src/machines/boot/console-log.js';
import { type Boot, renderBootScript, renderUserData } from '../../../src/machines/boot/user-data.js';
import { listenOn } from '../../support/mirror.js';
import { temporaryFile, temporaryFolder } from '../../support/temporary.js';
import { authority, master, minion } from './boots.js';

const MACHINE = 'INSTANCE_ID=i-0123456789abcdef0 PRIVATE_IP=10.0.0.4 CGROUP_DRIVER=systemd';

/** Runs these commands in place of the script's `main`. */
async function inScript(boot: Boot, commands: string) {
  const script = renderBootScript(boot).replace(/main\n$/, () => `${MACHINE}\n${commands}\n`);
  return (await execa('bash', [await temporaryFile(script)])).stdout;
}

test.each([master, minion])('the $role’s user-data fits, repeats exactly and passes shellcheck', async (boot) => {
  const userData = renderUserData(boot);
  expect(userData.length).toBeLessThan(16_384);
  expect(renderUserData(boot)).toEqual(userData);
  const checked = await execa('shellcheck', ['-'], { input: gunzipSync(userData), reject: false });
  expect(checked).toMatchObject({ stdout: '', exitCode: 0 });
});

const scriptsIn = (folder: string) =>
  readdirSync(packagePath('templates', folder)).flatMap((name) => (name.endsWith('.sh') ? `${folder}/${name}` : []));

test.each(scriptsIn('boot/files'))('%s passes shellcheck', async (script) => {
  const input = readTemplate(script);
  expect(await execa('shellcheck', ['-'], { input, reject: false })).toMatchObject({ stdout: '', exitCode: 0 });
});

test.each([
  { kind: 'master', boot: master },
  { kind: 'minion that pins the CA', boot: minion },
  { kind: 'minion launched beside the master', boot: { ...minion, clusterCaCert: undefined } },
])('kubeadm accepts the configuration of a $kind', async ({ boot }) => {
  const config = await temporaryFile(await inScript(boot, 'kubeadm_configuration'));
  const { stdout } = await execa('kubeadm', ['config', 'validate', '--config', config]);
  expect(stdout).toBe('ok');
});

test('a later minion trusts only the stored CA', async () => {
  expect(parse(await inScript(minion, 'kubeadm_configuration')).discovery.bootstrapToken).toMatchObject({
    token: minion.joinToken,
    caCertHashes: [publicKeyPin(authority.cert)],
    unsafeSkipCAVerification: false,
  });
});

test('the master never holds the join token before automatic approval is off', async () => {
  const documents = parseAllDocuments(await inScript(master, 'kubeadm_configuration'));
  expect(documents[0]?.toJS().bootstrapTokens).toEqual([{ ttl: '1s' }]);
});

test.each([
  { version: 'v1.33.4', isGated: true },
  { version: 'v1.34.3', isGated: false },
])('on $version a Service can prefer its own node, with a gate: $isGated', async ({ version, isGated }) => {
  const documents = parseAllDocuments(await inScript(master, `KUBERNETES_VERSION=${version}; kubeadm_configuration`));
  type Program = { extraArgs: { name: string; value: string }[] };
  const { apiServer, controllerManager } = documents[1]!.toJS() as Record<'apiServer' | 'controllerManager', Program>;
  const proxy = documents[3]!.toJS() as { featureGates?: object };
  const gatesOf = ({ extraArgs }: Program) => extraArgs.find(({ name }) => name === 'feature-gates')?.value;
  const argument = 'PreferSameTrafficDistribution=true';
  expect([gatesOf(apiServer), gatesOf(controllerManager), proxy.featureGates]).toEqual(
    isGated ? [argument, argument, { PreferSameTrafficDistribution: true }] : [undefined, undefined, undefined],
  );
});

test('on Nitro the data disk is the one with no partitions, by whichever of its names', async () => {
  const dev = await temporaryFolder();
  const names = `${dev}/disk/by-id/nvme-Amazon_Elastic_Block_Store_vol`;
  // Plain files stand in for the devices.
  const find = readTemplate('boot/disk.sh').replaceAll('/dev/', `${dev}/`).replaceAll('-b ', '-f ');
  const found = async (attach: string) =>
    (await execa('bash', ['-c', `${find}\ncd ${dev}; ${attach}; find_data_disk && basename $DISK || echo none`]))
      .stdout;
  const link = (device: string, ...links: string[]) =>
    [`mkdir -p disk/by-id; touch ${device}`, ...links.map((one) => `ln -s ../../${device} ${names}${one}`)].join('; ');
  expect(await found(`${link('nvme0n1', '0a', '0a-ns-1')}; ${link('nvme0n1p1', '0a-part1')}`)).toBe('none');
  expect(await found(link('nvme1n1', '0b', '0b-ns-1'))).toBe('nvme1n1');
});

test('a value stays text, whatever it holds', async () => {
  const text = `it's "$(false)" \`false\` @POD_CIDR@ & \\1 *`;
  const rendered = await inScript({ ...master, serviceCidr: text }, 'kubeadm_configuration');
  expect(rendered).toContain(`serviceSubnet: ${text}\n`);
});

test.each([
  { nodeCidr: '10.0.0.0/21', podCidr: '10.8.0.0/13' },
  { nodeCidr: '192.168.255.0/24', podCidr: '172.31.0.0/16' },
])('a node of $nodeCidr works out the pod range that the CLI routes to it', async (ranges) => {
  const { first, prefix } = parseCidr(ranges.nodeCidr);
  const hosts = fc.sample(fc.integer({ min: 4, max: 2 ** (32 - prefix) - 2 }), { seed: 1, numRuns: 40 });
  const addresses = hosts.map((host) => numberToAddress(first + host));
  const output = await inScript({ ...minion, ...ranges }, addresses.map((ip) => `pod_cidr_of ${ip}`).join('\n'));
  expect(output.split('\n')).toEqual(addresses.map((ip) => podCidrOf(ip, ranges)));
});

test('a minion with an instance profile gives its kubelet the ECR provider and the reserved resources', async () => {
  const files = await inScript(minion, 'put() { render "$1"; }; set_up_kubelet');
  expect(files).toContain('name: ecr-credential-provider');
  expect(files).toContain('--system-reserved=cpu=100m,memory=256Mi --image-credential-provider-config=');
  const plain = await inScript({ ...minion, pullsFromEcr: false }, 'put() { render "$1"; }; set_up_kubelet');
  expect(plain).not.toContain('credential-provider');
});

type KubeletSettings = Record<'evictionSoft' | 'evictionHard' | 'evictionSoftGracePeriod', Record<string, string>> & {
  imageGCHighThresholdPercent: number;
};

async function minionKubelet(memoryGiB: number) {
  const machine = `getconf() { [[ $1 == PAGESIZE ]] && echo 4096 || echo ${memoryGiB * 2 ** 18}; }`;
  return parse(await inScript(minion, `${machine}; put() { render "$1"; }; configure_kubelet`)) as KubeletSettings;
}

test.each([
  { memoryGiB: 1, low: '200Mi' },
  { memoryGiB: 4, low: '409Mi' },
  { memoryGiB: 768, low: '1024Mi' },
])('a minion of $memoryGiB GiB reports pressure with $low left', async ({ memoryGiB, low }) => {
  const { evictionSoft } = await minionKubelet(memoryGiB);
  expect(evictionSoft).toMatchObject({ 'memory.available': low, 'allocatableMemory.available': low });
});

test('as its disk fills, a minion collects images, then reports pressure, and only then evicts', async () => {
  const { imageGCHighThresholdPercent, evictionSoft, evictionHard, evictionSoftGracePeriod } = await minionKubelet(4);
  for (const signal of ['nodefs.available', 'imagefs.available']) {
    const [soft, hard] = [parseInt(evictionSoft[signal]!), parseInt(evictionHard[signal]!)];
    expect(Math.min(100 - imageGCHighThresholdPercent - soft, soft - hard)).toBeGreaterThanOrEqual(10);
  }
  // The kubelet does not start otherwise.
  expect(Object.keys(evictionSoftGracePeriod)).toEqual(Object.keys(evictionSoft));
});

test('a download that breaks off is tried again', async () => {
  const program = '#!/bin/sh\necho whole\n';
  let asked = 0;
  const mirror = await listenOn('127.0.0.1', (_request, response) => {
    response.writeHead(200, { 'content-length': program.length });
    if (++asked > 1) response.end(program);
    else response.write(program.slice(0, 5), () => response.destroy());
  });
  onTestFinished(mirror.close);
  const [path, sum] = [`${await temporaryFolder()}/program`, createHash('sha256').update(program).digest('hex')];
  expect(await inScript(minion, `download ${path} ${mirror.url} program ${sum}; ${path}`)).toMatch(/whole$/);
  expect(asked).toBe(2);
});

/** What `install_software` ends with, on an image that has these versions baked in. */
const installOn = (kubeadm: string, kubelet: string) =>
  inScript(
    minion,
    `install_packages() { :; }; download() { :; }; kubeadm() { echo ${kubeadm}; }; kubelet() { echo Kubernetes ${kubelet}; }
    (install_software; echo "$KUBERNETES_VERSION") 2>&1 || true`,
  );

test('a baked image may have another patch release, but no other minor', async () => {
  expect(await installOn('v1.34.3', 'v1.34.1')).toBe('v1.34.3');
  const failures = [await installOn('v1.33.4', 'v1.34.3'), await installOn('v1.34.3', 'v1.35.0')].map(bootFailureIn);
  expect(failures).toEqual([
    expect.stringContaining('the image has kubeadm v1.33.4, and the cluster needs v1.34.'),
    expect.stringContaining('the image has kubelet v1.35.0, and the cluster needs v1.34.'),
  ]);
});

test('a file that a mirror folder lacks is not waited for', async () => {
  const folder = await temporaryFolder();
  const output = await inScript(minion, `(download ${folder}/program file://${folder} absent 0) 2>&1 || true`);
  expect(bootFailureIn(output)).toContain(`could not download file://${folder}/absent`);
});

test.each([
  { runs: 'registry.k8s.io/etcd:3.6.5-0', uses: 'registry.k8s.io/etcd:3.6.5-0' },
  { runs: 'registry.k8s.io/etcd:3.5.21-0', uses: 'gcr.io/etcd-development/etcd:v3.5.21' },
])('a master that runs $runs takes etcdutl from $uses', async ({ runs, uses }) => {
  const machine = `awk() { echo ${runs}; }; run_etcdutl() { [[ $1 != *:3.5.* ]] && echo "$*"; }`;
  expect(await inScript(master, `${machine}; etcdutl snapshot restore`)).toBe(`${uses} snapshot restore`);
});

test('a later master lets its API server read logs, in a cluster that an earlier patch release made', async () => {
  const data = await temporaryFolder();
  const disk = `DATA=${data} PKI=${data}/pki CONFIG=${data}/config; mkdir -p $DATA/keys $DATA/etcd/member/wal
    touch $DATA/etcd/member/wal/0.wal; echo "$CLIENT_CA" >$DATA/keys/client-ca.crt`;
  const programs = 'kubeadm() { :; }; admin() { [[ $1 == apply ]] && cat || kubectl "$@"; }';
  const applied = await inScript(
    { ...master, start: 'join' },
    `${disk}; ${programs}; promote_member() { :; }; serve_cluster`,
  );
  expect(JSON.parse(applied)).toMatchObject({
    roleRef: { name: 'system:kubelet-api-admin' },
    subjects: [{ kind: 'User', name: 'kube-apiserver-kubelet-client' }],
  });
});
