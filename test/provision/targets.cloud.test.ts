// What differs with the kind of cloud behind the endpoint.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { type AddressInfo, createServer as createTcpServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { createAuthority, issueCertificate } from '../../src/base/certificates.js';
import { DAY, MINUTE, SECOND } from '../../src/base/clock.js';
import { type KubeUpError, UsageError } from '../../src/base/errors.js';
import type { Datacenter } from '../../src/local/datacenter.js';
import { machinePrices } from '../../src/provision/index.js';
import { useCloud } from '../support/cloud.js';
import { beginAsFirstRelease } from '../support/masters.js';
import { failureOf, Operator, problemCodes } from '../support/operator.js';
import { settingsIn } from './remedies.js';

const cloud = useCloud();
const me = new Operator(cloud);

const PRICES: Record<string, string> = { 't3.medium': '0.0416', 'c6i.large': '0.085', gp3: '0.073' };

function priceList(query: string) {
  const price = PRICES[/"(t3.medium|c6i.large|gp3)"/.exec(query)?.[1] ?? ''];
  const product = (USD: string) =>
    JSON.stringify({ terms: { OnDemand: { a: { priceDimensions: { b: { pricePerUnit: { USD } } } } } } });
  return JSON.stringify({ PriceList: price ? [product('0.0000000000'), product(price)] : [] });
}

/** The test cloud with prices, and with this answer on its health route. With none, nothing says it is an emulator. */
async function disguisedEndpoint(health?: object) {
  const server = createServer((incoming, reply) => {
    const { method, url = '', headers } = incoming;
    if (method === 'GET') reply.writeHead(health ? 200 : 404).end(JSON.stringify(health));
    else if (headers['x-amz-target']?.includes('GetProducts'))
      void text(incoming).then((query) => reply.end(priceList(query)));
    else {
      const passed = request(cloud.endpoint + url, { method, headers });
      incoming.pipe(passed.on('error', () => reply.destroy()));
      passed.on('response', (answer) => answer.pipe(reply.writeHead(answer.statusCode!, answer.headers)));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Machines that print this and never listen. Their public addresses are loopback's. */
const datacenterPrinting = (log: string): Datacenter => ({
  publicCidr: '127.77.0.0/24',
  ...{ boot: async () => {}, stop: async () => {}, reboot: async () => {}, destroy: async () => {} },
  consoleOutput: async () => log,
  setNetwork: async () => {},
  announceInterruption: () => {},
});

test("the first release's local cloud is asked for nothing that it cannot run", async () => {
  const endpoint = await disguisedEndpoint({ machines: true });
  const dryRun = { dryRun: true };
  await expect(me.up({ endpoint }, dryRun)).rejects.toThrow('cannot run a new cluster');
  await beginAsFirstRelease(cloud);
  await expect(me.up({ endpoint, masters: 3 }, dryRun)).rejects.toThrow('cannot run another master');
  await expect(me.up({ endpoint, maxMinions: 3 }, dryRun)).rejects.toThrow('cannot run the scaler');
  await expect(me.up({ endpoint, backups: true }, dryRun)).rejects.toThrow('cannot store backups');
  await expect(me.replace([], { ...dryRun, settings: { endpoint } })).rejects.toThrow('cannot renew machines');
  expect((await me.up({ endpoint, minions: 2 }, dryRun)).plan.changes).not.toEqual([]);
});

test('the plan has the cost per hour where every price is known', async () => {
  const endpoint = await disguisedEndpoint();
  let shown: readonly string[] = [];
  await failureOf(me.up({ endpoint }, { confirm: async ({ lines }) => !(shown = lines) }));
  expect(shown.join()).toMatch(/about \$0.24 an hour \(\$173 a month\)/);
  const { plan } = await me.up({ endpoint }, { dryRun: true });
  expect(plan.usdPerHour).toBeCloseTo(0.0416 + 2 * 0.085 + 3 * 0.005 + ((3 * 30 + 10) * 0.073) / 730, 4);
  expect((await me.up({ endpoint, masterType: 'm5.large' }, { dryRun: true })).plan.usdPerHour).toBeNull();
});

test("a running machine is priced as in the plan, with its group's stored disk", async () => {
  await me.up({ diskGb: 100, minions: 0 });
  const machines = [
    { role: 'master', group: null, instanceType: 't3.medium' },
    { role: 'minion', group: 'default', instanceType: 'c6i.large' },
    { role: 'minion', group: 'default', instanceType: 'm5.large' },
  ] as const;
  const prices = await machinePrices(me.options({ settings: { endpoint: await disguisedEndpoint() } }), machines);
  expect(prices).toEqual([expect.closeTo(0.0416 + 0.005 + 0.004, 6), expect.closeTo(0.085 + 0.005 + 0.01, 6), NaN]);
});

test('the plan of a group that scales itself has the cost at its min and at its max', async () => {
  const settings = { endpoint: await disguisedEndpoint(), minMinions: 0, maxMinions: 2 };
  let shown: readonly string[] = [];
  await failureOf(me.up(settings, { confirm: async ({ lines }) => !(shown = lines) }));
  expect(shown.join()).toContain('$0.05 an hour ($37 a month) at its min, and $0.24 an hour ($173 a month) at its max');
  const { plan } = await me.up(settings, { dryRun: true });
  expect(plan).toMatchObject({ usdPerHour: 0.0506, usdPerHourAtMax: 0.2366 });
});

test('what may be real AWS takes an unattended down only with a name', async () => {
  const endpoint = await disguisedEndpoint();
  expect(await failureOf(me.down({ settings: { endpoint }, unattended: true }))).toBeInstanceOf(UsageError);
  expect(await me.down({ settings: { endpoint, name: 'kube-up' }, unattended: true })).toMatchObject({ target: 'aws' });
  expect(await me.down({ unattended: true })).toMatchObject({ target: 'emulator' });
});

test('a Free plan that shows in a dry run is known before the first create, and the remedy works', async () => {
  const endpoint = await disguisedEndpoint();
  cloud.inject({ kind: 'free-plan', inDryRuns: true });
  const error = await failureOf(me.up({ endpoint }));
  expect(error.message).toMatch(/Free plan, which does not launch t3.medium/);
  expect((await failureOf(me.up({ endpoint, masterType: 't3.small' }))).message).toMatch(/not launch c6i.large/);
  expect(cloud.calls.filter(({ changing }) => changing)).toEqual([]);
  expect((await me.up({ endpoint, ...settingsIn(error.remedy) })).nodes).toHaveLength(2);
});

test('bare moto is known for an emulator, and an endpoint that is not there fails at once', async () => {
  const endpoint = cloud.emulatorEndpoint;
  expect(await me.up({ endpoint, minions: 1 })).toMatchObject({ target: 'emulator', problems: [] });
  expect(await me.down({ settings: { endpoint } })).toMatchObject({ found: true });
  expect((await failureOf(me.status({ endpoint: 'http://127.0.0.1:2' }))).message).toMatch(/Cannot reach the endpoint/);
});

test('a master whose boot hangs ends up at a deadline, with the end of its console; down needs no answer from it', async () => {
  await cloud.reset({ datacenter: datacenterPrinting('early\n'.repeat(100) + 'Waiting for the package lock\n') });
  const before = await cloud.snapshot();
  const start = cloud.clock.now();
  // Most of the ten minutes pass at once.
  const hasWaited = () => me.events.some((event) => event.kind === 'update' && event.step === 'Kubernetes API');
  const after = cloud.clock.after.bind(cloud.clock);
  const clock = { after, now: () => cloud.clock.now() + (hasWaited() ? 9.5 * MINUTE : 0) };
  const error = await failureOf(me.up({ minions: 0 }, { clock }));
  expect(error.message).toMatch(/Waited 10m for the master to boot/);
  expect(error.output!.split('\n')).toEqual([...Array<string>(29).fill('early'), 'Waiting for the package lock']);
  expect(cloud.clock.now() - start).toBeLessThan(2 * MINUTE);
  expect(problemCodes(await me.status())).toContain('master-booting');
  await me.down();
  expect(await cloud.snapshot()).toEqual(before);
});

/** Made where nothing is dialled, and then marked as booted. The test plays the master, with the returned CA. */
async function upAsIfBooted() {
  await cloud.reset({ datacenter: datacenterPrinting('') });
  const before = await cloud.snapshot();
  const endpoint = await disguisedEndpoint();
  const [master] = (await me.up({ endpoint, minions: 1 })).nodes;
  const { Name, Value } = (await cloud.snapshot()).parameters.find(({ Type }) => Type === 'SecureString')!;
  const authority = await createAuthority('cluster', { now: Date.now() - 2 * DAY, lifetimeMs: 3 * DAY });
  const booted = JSON.stringify({ ...JSON.parse(Value!), clusterCaCert: authority.cert });
  await cloud.ssm.putParameter({ Name, Value: booted, Type: 'SecureString', Overwrite: true });
  return { before, endpoint, masterId: master!.id, masterIp: master!.publicIp!, authority };
}

type Booted = Awaited<ReturnType<typeof upAsIfBooted>>;

/** Plays a master that gives every request one answer. Returns a way to stop it. */
async function masterAnswering(
  { authority, masterIp }: Booted,
  { code = 200, lifetimeMs = 3 * DAY, clockAheadMs = 0 },
) {
  const validity = { now: Date.now() - 2 * DAY, lifetimeMs, hosts: [masterIp] };
  const identity = await issueCertificate(authority, { ...validity, commonName: 'api', usage: 'server' });
  const server = createHttpsServer(identity, (_, reply) => {
    const date = new Date(cloud.clock.now() + clockAheadMs).toUTCString();
    reply.writeHead(code, { date }).end(JSON.stringify({ message: `status ${code}` }));
  });
  await once(server.listen(6443, masterIp), 'listening');
  const stop = () => void server.close().closeAllConnections();
  onTestFinished(stop);
  return stop;
}

async function expectDownRefused() {
  let error!: KubeUpError;
  expect(await me.changesOf(async () => (error = await failureOf(me.down())))).toEqual([]);
  expect(error.message).toMatch(/^Cannot see whether matches are running, so nothing was deleted/);
  expect(error.remedy).toContain('`kube-up down --force`');
  return `${error.message}\n${error.remedy}`;
}

test('no match is ended for want of an answer, and down --force needs none', async () => {
  const { before, endpoint, masterIp } = await upAsIfBooted();
  expect(me.questions[0]!.lines.at(-1)).toMatch(/no machine will be made a node/);

  const flaky = createTcpServer((socket) => socket.destroy());
  await once(flaky.listen(6443, masterIp), 'listening');
  onTestFinished(() => void flaky.close());
  const changes = await me.changesOf(async () => {
    for (const command of [me.grow, me.shrink, me.down]) {
      expect((await failureOf(command({ settings: { endpoint } }))).message).toMatch(/This cluster has booted/);
    }
    const start = cloud.clock.now();
    expect((await failureOf(me.shrink({ force: true }))).message).toMatch(/Cannot see which minions have matches/);
    expect(cloud.clock.now() - start).toBeGreaterThanOrEqual(45 * SECOND);
    expect((await failureOf(me.down())).message).toMatch(/Cannot see whether matches are running/);
    expect((await failureOf(me.grow())).message).toMatch(/Cannot reach the Kubernetes API/);
  });
  expect(changes).toEqual([]);

  flaky.close();
  expect(await expectDownRefused()).toMatch(/ECONNREFUSED/);
  await me.down({ force: true });
  expect(me.questions.map(({ lines }) => lines.at(-1))).toEqual([expect.stringMatching(/not known whether matches/)]);
  expect(await cloud.snapshot()).toEqual(before);
});

test('down is refused however the master turns it away, and the cause is not taken for a firewall', async () => {
  const booted = await upAsIfBooted();
  for (const [answer, says] of [
    [{ code: 401, clockAheadMs: -65 * MINUTE }, /clock is 1h5m\w* ahead of the master's[^]*Set this machine's clock/],
    [{ code: 403 }, /status 403/],
    [{ code: 429 }, /status 429/],
    [{ code: 503 }, /status 503/],
    [{ lifetimeMs: DAY }, /expired[^]*clock/],
  ] as const) {
    const stop = await masterAnswering(booted, answer);
    for (const text of [await expectDownRefused(), JSON.stringify((await me.status()).problems)]) {
      expect(text).toMatch(says);
      expect(text).not.toContain('--admin-cidr');
    }
    stop();
  }
  await me.down({ force: true });
  expect(await cloud.snapshot()).toEqual(booted.before);
});

test('with no master or no records, a running minion is ended only by force, and a stopped one by any down', async () => {
  const { before, endpoint, masterId } = await upAsIfBooted();
  await cloud.ec2.stopInstances({ InstanceIds: [masterId] });
  await cloud.pass(MINUTE);
  expect(await expectDownRefused()).toMatch(/master .* is stopped/);
  expect((await me.down({ dryRun: true })).found).toBe(true);
  expect(me.notices.join()).toMatch(/down would refuse: Cannot see whether matches/);
  expect((await me.status()).nodes.map(({ readiness }) => readiness)).toEqual(['NotReady', 'Unknown']);

  await cloud.ec2.modifyInstanceAttribute({ InstanceId: masterId, DisableApiTermination: { Value: false } });
  await cloud.ec2.terminateInstances({ InstanceIds: [masterId] });
  await cloud.pass(MINUTE);
  expect(await expectDownRefused()).toMatch(/master is gone/);

  const Names = (await cloud.snapshot()).parameters.map(({ Name }) => Name!);
  const secrets = Names.find((name) => name.endsWith('/secrets'));
  await cloud.ssm.putParameter({ Name: secrets, Value: '{', Type: 'SecureString', Overwrite: true });
  await expectDownRefused();
  await cloud.ssm.deleteParameters({ Names: [secrets!] });
  expect((await failureOf(me.shrink({ settings: { endpoint } }))).message).toMatch(/This cluster has booted/);
  await cloud.ssm.deleteParameters({ Names });
  await expectDownRefused();
  expect((await failureOf(me.down({ settings: { endpoint } }))).message).toMatch(/This cluster has booted/);
  // A new master would wait for this minion to join, and then replace it.
  expect(await me.changesOf(() => failureOf(me.up()))).toEqual([]);

  const [minion] = await me.instances('minion');
  await cloud.ec2.stopInstances({ InstanceIds: [minion!.InstanceId!] });
  await cloud.pass(MINUTE);
  await me.down();
  expect(await cloud.snapshot()).toEqual(before);
});

test('up waits for an API server that has yet to load its permissions', async () => {
  await masterAnswering(await upAsIfBooted(), { code: 403 });
  const after = cloud.clock.after.bind(cloud.clock);
  const hasWaited = () => me.events.some((event) => event.kind === 'update' && event.step === 'Kubernetes API');
  const clock = { after, now: () => cloud.clock.now() + (hasWaited() ? 10 * MINUTE : 0) };
  expect((await failureOf(me.up({}, { clock }))).message).toMatch(/Waited 10m for the Kubernetes API.*status 403/);
});
