// One cluster, from `up` to `down`. The tests run in order, and each leaves the cluster whole.
import { execa } from 'execa';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { KubeClient } from '../../src/kube/index.js';
import { CertificateSigningRequest, Deployment, Node, Pod } from '../../src/resources/core/index.js';
import { Fleet, GameServer, isReady, SYSTEM_NAMESPACE } from '../../src/resources/index.js';
import { newUser } from '../support/cli.js';
import { snapshotOf } from '../support/cloud-snapshot.js';
import { clientsFor } from '../support/cloud.js';
import { masterOf, minionsOf, podIpOf, type Report, useLocalCluster } from '../support/local-cluster.js';
import { play } from '../support/player.js';
import { temporaryFolder } from '../support/temporary.js';
import { deleteRoute } from './check-faults.js';

const FLAGS = ['--port-range', '7000-7004', '--example', '--allocator-cidr', '0.0.0.0/0'];
const cluster = useLocalCluster('lifecycle', FLAGS);
const PATIENT = { timeout: 180_000, interval: 500 };

const aws = () => clientsFor(cluster.report.endpoint);
const readyServers = async () => (await cluster.api.list(GameServer)).items.filter(isReady);
const answerOf = ({ status }: GameServer, text = 'hello', withinMs?: number) =>
  play(status.address!, status.ports![0]!.port, text, withinMs);
const nameOf = ({ metadata }: GameServer) => metadata.name;

async function expectToAnswer(count: number) {
  await expect.poll(async () => (await readyServers()).length, PATIENT).toBe(count);
  const servers = await readyServers();
  for (const server of servers) await expect.poll(() => answerOf(server), PATIENT).toBe(`${nameOf(server)}: hello`);
  expect(new Set(servers.map(({ status }) => `${status.address}:${status.ports![0]!.port}`)).size).toBe(count);
}

/** The rest have been turned away for lack of ports, so the count of Ready servers is final. */
async function expectWaiting(count: number) {
  const waiting = async () => (await cluster.api.list(GameServer)).items.filter((one) => !isReady(one));
  const lacksPort = expect.objectContaining({ status: expect.objectContaining({ state: 'PortAllocation' }) });
  await expect.poll(waiting, PATIENT).toEqual(Array<unknown>(count).fill(lacksPort));
}

/** Runs JavaScript inside a game's pod. */
async function inPod(server: GameServer, script: string) {
  const exec = ['--kubeconfig', cluster.report.kubeconfig, 'exec', nameOf(server), '--'];
  return (await execa('kubectl', [...exec, 'node', '--input-type=module', '-e', script])).stdout;
}

const routes = async () => (await aws().ec2.describeRouteTables({})).RouteTables!.flatMap((table) => table.Routes!);

test('up ends with a master, two minions and an example that answers', async () => {
  expect(cluster.report.problems).toEqual([]);
  expect(cluster.report.nodes.map(({ role, ready }) => [role, ready]).sort()).toEqual([
    ['master', true],
    ['minion', true],
    ['minion', true],
  ]);
  const servers = await readyServers();
  expect(await Promise.all(servers.map((server) => answerOf(server, 'hello', 30_000)))).toEqual(
    servers.map((server) => `${nameOf(server)}: hello`),
  );
  expect(servers).toHaveLength(2);
});

test("a minion's balancer takes no master's slot for up before it has answered", async () => {
  const log = await cluster.shell(minionsOf(cluster.report)[0]!.id, 'journalctl --unit haproxy --output cat');
  expect(log.match(/is DOWN, changed from server-state/g)).toHaveLength(3);
  expect([...new Set(log.match(/[\d.]+(?= is UP)/g))]).toEqual([masterOf(cluster.report).privateIp]);
});

test('a second up changes nothing, and says where to play', async () => {
  const state = async () => ({
    account: await snapshotOf(aws().ec2, aws().ssm, aws().iam),
    nodes: (await cluster.api.list(Node)).items.map(({ metadata, spec }) => [metadata.uid, metadata.labels, spec]),
    controller: (await cluster.api.list(Deployment, { namespace: SYSTEM_NAMESPACE })).items.map(
      ({ metadata, spec }) => [metadata.uid, metadata.generation, spec],
    ),
    servers: (await readyServers()).map(nameOf),
  });
  const before = await state();
  const output = await cluster.run(['up', '--yes', '--example']);
  expect(await state()).toEqual(before);
  for (const { status } of await readyServers())
    expect(output).toContain(`${status.address}:${status.ports![0]!.port}`);
  for (const command of ['grow', 'shrink', 'down']) expect(output).toContain(` ${command} `);
});

test('EXIT ends a server, and the fleet replaces it', async () => {
  const [server] = await readyServers();
  await answerOf(server!, 'EXIT');
  await expect.poll(async () => (await readyServers()).map(nameOf), PATIENT).not.toContain(nameOf(server!));
  await expectToAnswer(2);
});

describe('ports follow the nodes', () => {
  test('two minions with five ports each hold 10 of a fleet of 13', async () => {
    await cluster.api.patch(Fleet, { namespace: 'default', name: 'example' }, { merge: { spec: { replicas: 13 } } });
    await expectWaiting(3);
    await expectToAnswer(10);
  });

  test('grow, from an empty home folder, makes room for all 13', async () => {
    const report = await cluster.json(['grow', '--yes'], { env: { KUBE_UP_HOME: await temporaryFolder() } });
    expect(minionsOf(report).map(({ ready }) => ready)).toEqual([true, true, true]);
    await expectToAnswer(13);
  });

  test('shrink leaves 10, and nothing of the removed node', async () => {
    const before = minionsOf(
      await cluster.start(['status', '--json']).then(({ stdout }) => JSON.parse(stdout) as never),
    );
    cluster.report = await cluster.json(['shrink', '--yes']);
    const removed = before.filter(({ id }) => !cluster.report.nodes.some((node) => node.id === id));
    expect(removed).toHaveLength(1);
    const { id, podCidr } = removed[0]!;

    const { Reservations } = await aws().ec2.describeInstances({ InstanceIds: [id] });
    expect(Reservations![0]!.Instances![0]!.State!.Name).toBe('terminated');
    expect((await routes()).map((route) => route.DestinationCidrBlock)).not.toContain(podCidr);
    expect((await cluster.api.list(Node)).items.map(({ metadata }) => metadata.name)).not.toContain(id);
    await expectWaiting(3);
    await expectToAnswer(10);
  });
});

describe('a pod reaches a pod on another node', () => {
  async function acrossNodes() {
    const servers = await readyServers();
    const [here, there] = minionsOf(cluster.report).map(({ id }) =>
      servers.find(({ status }) => status.nodeName === id)!,
    );
    return inPod(
      here!,
      `const socket = (await import('node:dgram')).createSocket('udp4');
       const end = (verdict) => { console.log(verdict); process.exit(); };
       socket.on('message', () => end('answered')).send('hello', 7654, '${podIpOf(there!)}');
       setTimeout(end, 2000, 'silent');`,
    );
  }

  async function expectCutUntilRepaired(problem: RegExp) {
    expect(await acrossNodes()).toBe('silent');
    expect(await cluster.start(['status'])).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(problem) });
    await cluster.run(['up', '--yes']);
    await expect.poll(acrossNodes, PATIENT).toBe('answered');
  }

  test('but not without its route', async () => {
    await expect.poll(acrossNodes, PATIENT).toBe('answered');
    await deleteRoute(aws().ec2, minionsOf(cluster.report)[1]!.podCidr);
    await expectCutUntilRepaired(/route/i);
  });

  test('nor with the source/dest check on', async () => {
    const InstanceId = minionsOf(cluster.report)[1]!.id;
    await aws().ec2.modifyInstanceAttribute({ InstanceId, SourceDestCheck: { Value: true } });
    await expectCutUntilRepaired(/source\/dest/i);
  });
});

describe('secrets', () => {
  async function userData() {
    const read = async ({ id }: { id: string }) => {
      const { UserData } = await aws().ec2.describeInstanceAttribute({ InstanceId: id, Attribute: 'userData' });
      return gunzipSync(Buffer.from(UserData!.Value!, 'base64')).toString();
    };
    return Promise.all(cluster.report.nodes.map(read));
  }

  test('no key is in user-data, tags, consoles, output or arguments, and the kubeconfig is private', async () => {
    const master = masterOf(cluster.report).id;
    const stored = await aws().ssm.getParametersByPath({ Path: '/kube-up/', Recursive: true, WithDecryption: true });
    const keyFiles = [
      ...stored.Parameters!.map(({ Value }) => Value!.replaceAll('\\n', '\n')),
      cluster.api.connection.key!,
      await cluster.shell(master, 'cat /etc/kubernetes/pki/*.key'),
    ];
    const keys = [...keyFiles.join('\n').matchAll(/PRIVATE KEY-----\n(.{64})\n/g)].map(([, line]) => line!);
    expect(keys.length).toBeGreaterThan(5);

    const consoles = cluster.report.nodes.map(({ id }) => aws().ec2.getConsoleOutput({ InstanceId: id }));
    const commands = [
      ['up', '--yes', '--verbose'],
      ['status', '--json', '--verbose'],
      ['shrink', '--node', 'i-none'],
    ];
    const places = [
      ...(await userData()),
      JSON.stringify(await aws().ec2.describeTags({})),
      ...(await Promise.all(consoles)).map(({ Output }) => Buffer.from(Output!, 'base64').toString()),
      await cluster.shell(master, 'journalctl --no-pager; cat /var/log/pods/*/*/*.log'),
      (await execa('ps', ['-eww', '-o', 'args'])).stdout,
    ];
    for (const command of commands)
      places.push(...(await cluster.start(command).then((run) => [run.stdout, run.stderr])));
    const text = places.join('\n');
    expect(keys.filter((key) => text.includes(key))).toEqual([]);
    // The second is how the first line of any PEM private key starts once it is in base64.
    expect(text).not.toMatch(/PRIVATE KEY|LS0tLS1CRUdJTiBQUklWQVRF/);
    expect((await stat(cluster.report.kubeconfig)).mode & 0o777).toBe(0o600);
    expect(await readFile(cluster.report.kubeconfig, 'utf8')).toContain('client-key-data');
  });

  test('the join tokens left in user-data no longer work', async () => {
    const { server, ca } = cluster.api.connection;
    for (const script of await userData()) {
      const token = /^TOKEN_ID=(\w{6})\nTOKEN_SECRET=(\w{16})$/m.exec(script)!.slice(1).join('.');
      const request = new KubeClient({ server, ca, token }).list(CertificateSigningRequest);
      await expect(request).rejects.toMatchObject({ code: 401 });
    }
  });

  test('a game gets no metadata token, and the kubelet and etcd refuse it', async () => {
    const server = (await readyServers())[0]!;
    const node = cluster.report.nodes.find(({ id }) => id === server.status.nodeName)!;
    const tokenUrl = `${await cluster.shell(node.id, 'cat /etc/kube-up/metadata-endpoint')}/latest/api/token`;
    const header = 'X-aws-ec2-metadata-token-ttl-seconds';
    expect(await cluster.shell(node.id, `curl -sf -m 10 -X PUT -H '${header}: 5' ${tokenUrl}`)).not.toBe('');

    const verdicts = await inPod(
      server,
      `process.env.NODE_TLS_REJECT_UNAUTHORIZED = '0';
       const ask = (url, ms, options) => fetch(url, { ...options, signal: AbortSignal.timeout(ms) })
         .then(({ status }) => status, (error) => (error.name === 'TimeoutError' ? 'silent' : 'refused'));
       console.log(JSON.stringify({
         kubelet: await ask('https://${node.privateIp}:10250/pods', 30000),
         etcd: await ask('https://${masterOf(cluster.report).privateIp}:2379/version', 3000),
         metadata: await ask('${tokenUrl}', 3000, { method: 'PUT', headers: { '${header}': '5' } }),
       }));`,
    );
    expect(JSON.parse(verdicts)).toEqual({ kubelet: 401, etcd: expect.any(String), metadata: 'silent' });
  });
});

describe('a matchmaker', () => {
  test('allocates through the Kubernetes API, and a repeated request gets the same server', async () => {
    const allocate = () => cluster.run(['allocate', 'example', '--request-id', 'ticket']);
    const endpoint = await allocate();
    expect(await allocate()).toBe(endpoint);
    expect(await cluster.run(['send', endpoint, 'hello', '--timeout', '30s'])).toMatch(/: hello$/);
  });

  test('allocates through the allocator service, but only with its certificate', async () => {
    await cluster.run(['certificate', 'matchmaker']);
    const url = `https://${masterOf(cluster.report).publicIp}:8443/gameserverallocation`;
    const request = ['-sSf', '-m', '60', '--cacert', 'ca.crt', '-d', '{"namespace":"default"}', url];
    const curl = (...flags: string[]) => execa('curl', [...request, ...flags], { cwd: `${cluster.home}/matchmaker` });
    await expect(curl()).rejects.toThrow();
    const reply = JSON.parse((await curl('--cert', 'client.crt', '--key', 'client.key')).stdout);
    const answer = () => play(reply.address as string, reply.ports[0].port as number, 'hello');
    await expect.poll(answer, PATIENT).toBe(`${reply.gameServerName}: hello`);
  });
});

describe('a teammate', () => {
  test("Kubernetes' own view and edit cover our kinds", async () => {
    const rulesOf = (role: string) =>
      cluster.api.text({ path: `/apis/rbac.authorization.k8s.io/v1/clusterroles/${role}` });
    const [view, edit] = [await rulesOf('view'), await rulesOf('edit')];
    for (const plural of ['fleets', 'gameservers', 'fleetautoscalers', 'endedservers'])
      expect(view).toContain(`"${plural}"`);
    expect([view, edit].map((rules) => rules.includes('"gameserverallocations"'))).toEqual([false, true]);
  });

  test('works with a grant and no AWS, gets no pod onto the master, and is shut out by a revoke', async () => {
    const user = await newUser();
    const file = join(user.home, 'builds.kubeconfig');
    await cluster.run(['access', 'grant', 'builds', '--role', 'deploy', '--namespace', 'default', '--out', file]);
    const run = (words: string) => user.run(`${words} --kubeconfig ${file}`);
    const machines = ({ nodes }: Report) =>
      nodes.map(({ id, role, publicIp, podCidr }) => [id, role, publicIp, podCidr]);
    expect(machines(JSON.parse((await run('status --json')).stdout) as Report)).toEqual(machines(cluster.report));

    // Admission lets this one pass for its selector, and leaves it to the kubelet.
    const ref = { namespace: 'default', name: 'on-master' };
    const placed = { nodeName: masterOf(cluster.report).id, nodeSelector: { 'kube-up.dev/role': 'minion' } };
    const spec = { ...placed, containers: [{ name: 'main', image: 'none' }] };
    await user.save('pod.json', JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: ref, spec }));
    expect(await run('apply pod.json')).toMatchObject({ exitCode: 0 });
    await expect
      .poll(() => cluster.api.get(Pod, ref), PATIENT)
      .toMatchObject({ status: { phase: 'Failed', reason: 'NodeAffinity' } });
    expect(await run('delete -f pod.json --yes')).toMatchObject({ exitCode: 0 });

    const following = run(`logs --follow ${nameOf((await readyServers())[0]!)}`);
    await once(following.stdout, 'data');
    await cluster.run(['access', 'revoke', 'builds']);
    for (const ended of [await following, await run('list fleets')]) {
      expect(ended).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('has been revoked') });
    }
  });
});

test('the master renews its certificates before they expire, and serves on', async () => {
  const master = masterOf(cluster.report).id;
  const serial = async () =>
    new X509Certificate(await cluster.shell(master, 'cat /etc/kubernetes/pki/apiserver.crt')).serialNumber;
  const before = await serial();
  expect(await cluster.shell(master, 'systemctl is-active kube-up-certificates.timer')).toBe('active');
  await cluster.shell(master, 'kube-up-certificates 400');
  expect(await serial()).not.toBe(before);
  await expect.poll(() => cluster.api.text({ path: '/readyz' }), PATIENT).toBe('ok');
  await expectToAnswer(8);
});
