// The manual's first page, command by command, with real kubectl on its cluster before the teardown.
import { execa } from 'execa';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { foldersFrom } from '../../src/base/folders.js';
import { DEFAULT_NODE_IMAGE } from '../../src/config/index.js';
import { KubeClient, readKubeconfig } from '../../src/kube/index.js';
import { CLI, codeBlocks, readPage } from '../support/cli.js';
import { clientsFor } from '../support/cloud.js';
import { minionsOf, type Report } from '../support/local-cluster.js';
import { closeGamePorts, deleteRoute, removeResolvers } from './check-faults.js';

const folder = mkdtempSync(join(tmpdir(), 'kube-up-manual-'));
mkdirSync(join(folder, 'bin'));
symlinkSync(CLI, join(folder, 'bin', 'kube-up'));

const env = {
  PATH: `${join(folder, 'bin')}:${process.env.PATH}`,
  KUBECONFIG: join(folder, 'kubeconfig'),
  KUBE_UP_HOME: join(folder, 'home'),
  KUBE_UP_CACHE: foldersFrom(process.env).cache,
  KUBE_UP_NAME: `manual-${process.pid}`,
  // On a loaded machine a game can take longer to answer than `send` would wait.
  KUBE_UP_TIMEOUT: '5m',
};

/** Each script has a shell of its own, so the manual's one variable is carried in a file. */
function attempt(script: string, input = '') {
  const carried = `match=$(cat .match 2>/dev/null || true)\n${script}\necho "$match" >.match`;
  return execa('bash', ['--norc', '-euo', 'pipefail', '-c', carried], {
    cwd: folder,
    env,
    input,
    all: true,
    reject: false,
  });
}

async function shell(script: string, input?: string) {
  const { exitCode, stdout, all } = await attempt(script, input);
  if (exitCode !== 0) throw new Error(`This exited ${exitCode}:\n${script}\n${all}`);
  return stdout;
}

const unread = new Set(readPage('first-cluster.md').split(/^## /m).slice(1));

/** Saves the files of one section and runs its commands. Returns what they print. */
async function follow(heading: string) {
  const section = [...unread].find((text) => text.startsWith(heading))!;
  unread.delete(section);
  let printed = '';
  for (const { language, code } of codeBlocks(section)) {
    if (language === 'sh') printed += `${await shell(code)}\n`;
    else writeFileSync(join(folder, /^# (\S+)/.exec(code)![1]!), code);
  }
  return printed;
}

afterAll(async () => {
  await shell('kube-up down --local --yes --force');
  rmSync(folder, { recursive: true, force: true });
});

test('create, deploy and play', async () => {
  expect(await follow('Create it')).toMatch(/1 master and 2 minions[^]*^ {2}kube-up down /m);
  expect(await follow('Check it')).toMatch(/^(i-\w+ +[\d.]+:\d+( +ok){6}\n){2}\n.*2 of 2 minions passed/m);
  expect((await follow('Deploy a game')).match(/^arena-\S+ +Ready +[\d.]+:\d+/gm)).toHaveLength(2);
  expect(await follow('Play a match')).toMatch(/^Welcome! You said hello$[^]*^arena-\S+ [\d.]+ said hello$/m);
});

test('an update replaces idle servers and leaves the match', async () => {
  const printed = await follow('Update the game');
  expect(printed).toContain('ConfigMap arena unchanged\nFleet arena changed');
  expect(printed).toContain('Welcome! You said still here');
  expect(printed).toMatch(/^arena +3 +2 +1 +2 +ready$/m);
  const [, idle] = /Ready +(\S+)/.exec(await shell('kube-up list servers ar'))!;
  expect(await shell(`kube-up send ${idle} hi`)).toBe('Good evening! You said hi');
});

test('a spot group comes and goes', async () => {
  const [added, shrunk] = (await follow('Add a group')).split(/^Cluster .*minions/m).slice(-2);
  expect(added).toMatch(/minion +spot +c6a\.large \(spot\) +Ready/);
  expect(shrunk!.match(/(?<=minion +)\w+/g)).toEqual(['default', 'default']);
});

test('kubectl gets, scales, reads logs and runs a command', async () => {
  await follow('Use kubectl');
  expect(await shell('kubectl get fleets,gs')).toMatch(/fleet\.agones\.dev\/arena[^]*Allocated/);
  await shell(
    'kubectl scale fleet arena --replicas 2; kubectl wait fleet arena --for jsonpath={.status.replicas}=2 --timeout 3m',
  );
  const server = await shell(
    'kubectl get gs --field-selector status.state=Allocated -o jsonpath={.items[0].metadata.name}',
  );
  expect(await shell(`kubectl logs ${server}`)).toContain('said hello');
  expect(await shell(`kubectl exec ${server} -- node -p process.env.GREETING`)).toBe('Welcome');
});

const pod = (script: string, restartPolicy = 'OnFailure') => ({
  metadata: { labels: { app: restartPolicy === 'Always' ? 'web' : 'job' } },
  spec: {
    restartPolicy,
    terminationGracePeriodSeconds: 1,
    containers: [{ name: 'main', image: DEFAULT_NODE_IMAGE, command: ['node', '-e', script] }],
  },
});
const object = (apiVersion: string, kind: string, name: string, spec: object) => ({
  apiVersion,
  kind,
  metadata: { name },
  spec,
});
const applyAndWait = (...items: object[]) =>
  shell('kube-up apply -f - --wait --timeout 3m', JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));

test("a DaemonSet, a Job and a Service's DNS name work", async () => {
  const serve = `http.createServer((_, reply) => reply.end('served by ' + os.hostname())).listen(8080)`;
  const ask = `fetch('http://web.default.svc.cluster.local').then((reply) => reply.text()).then(console.log)`;
  await applyAndWait(
    // A later test looks at it, so that its minute passes meanwhile.
    object('batch/v1', 'CronJob', 'tick', { schedule: '* * * * *', jobTemplate: { spec: { template: pod('1') } } }),
    object('apps/v1', 'DaemonSet', 'web', {
      selector: { matchLabels: { app: 'web' } },
      template: pod(serve, 'Always'),
    }),
    object('v1', 'Service', 'web', { selector: { app: 'web' }, ports: [{ port: 80, targetPort: 8080 }] }),
  );
  await applyAndWait(object('batch/v1', 'Job', 'ask', { template: pod(ask) }));
  expect(await shell('kube-up logs ask')).toMatch(/^served by web-/);
  expect(await shell('kubectl get daemonset web -o jsonpath={.status.numberReady}')).toBe('2');
});

test('logs --follow shows a line as it is written, and the controller and the master have logs too', async () => {
  const following = execa(CLI, ['logs', 'arena', '--follow', '--tail', '1'], { cwd: folder, env });
  let seen = '';
  following.stdout.on('data', (text: Buffer) => (seen += text.toString()));
  await expect.poll(() => seen).toContain('said still here');
  await shell('kube-up send "$match" live');
  await expect.poll(() => seen).toContain('said live');
  following.kill('SIGINT');
  expect((await following).exitCode).toBe(0);
  expect(await shell('kube-up logs controller')).toContain('"level"');
  expect(await shell('kube-up logs master')).toContain('boot finished');
});

test('a match holds back delete and down, and a forgotten --local gets a hint', async () => {
  for (const command of ['delete arena', 'down']) {
    expect(await attempt(`kube-up ${command} --yes`)).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('--force'),
    });
  }
  const noLogin = 'env -i PATH="$PATH" HOME="$PWD" AWS_EC2_METADATA_DISABLED=true';
  expect((await attempt(`${noLogin} kube-up status --no-local --name $KUBE_UP_NAME`)).stderr).toContain(
    'forget --local?',
  );
});

test('pull-secret takes its password from stdin, and delete removes what a file describes', async () => {
  await shell('kube-up pull-secret ghcr --registry ghcr.io --username studio', 'hunter2\n');
  expect(atob(await shell(`kubectl get secret ghcr -o 'jsonpath={.data.\\.dockerconfigjson}'`))).toContain('"hunter2"');
  const secret = 'apiVersion: v1\nkind: Secret\nmetadata: { name: ghcr }';
  expect(await shell('kube-up delete -f - --dry-run', secret)).toContain('dry run');
  expect(await shell('kube-up delete -f - --yes', secret)).toBe('Secret ghcr deleted');
  expect(await shell('kubectl get secrets -o name')).toBe('');
});

test('the CronJob has run', async () => {
  expect(await shell('kubectl wait cronjob tick --for jsonpath={.status.lastSuccessfulTime} --timeout 3m')).toContain(
    'met',
  );
});

// Last, so that nothing has to be repaired. The drill of `check` has one fault at a time.
test('check names a closed game port, a deleted route and broken DNS', async () => {
  const report = JSON.parse((await attempt('kube-up status --json')).stdout) as Report;
  const { ec2 } = clientsFor(report.endpoint);
  const api = new KubeClient(readKubeconfig(report.kubeconfig));
  onTestFinished(() => api.close());
  const { id, podCidr } = minionsOf(report)[0]!;
  await Promise.all([closeGamePorts(ec2, 'udp'), deleteRoute(ec2, podCidr), removeResolvers(api)]);
  const { exitCode, stdout } = await attempt('kube-up check --json');
  expect(exitCode).toBe(1);
  expect(JSON.parse(stdout).broken).toMatchObject([
    { link: 'port', code: 'rule-missing', message: expect.stringContaining('does not allow udp 7000-8000') },
    { link: 'pods', code: 'route-missing', nodes: [id] },
    { link: 'dns', code: 'dns-unreachable' },
  ]);
  expect(await shell('kubectl get gs,pods -A -l kube-up.dev/check -o name')).toBe('');
});

test('the teardown leaves no cluster and no kubeconfig entry', async () => {
  expect(readFileSync(env.KUBECONFIG, 'utf8')).toContain(env.KUBE_UP_NAME);
  expect(await follow('Tear it down')).toContain('Nothing of it is left.');
  expect(readFileSync(env.KUBECONFIG, 'utf8')).not.toContain(env.KUBE_UP_NAME);
  expect(await shell('kube-up list --json')).not.toContain(env.KUBE_UP_NAME);
  expect([...unread]).toEqual([]);
});
