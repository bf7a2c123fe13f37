import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { createMetadataServer, type MachineFacts } from '../../src/local/daemon/metadata.js';

const spec = {
  ...{
    instanceId: 'i-1',
    instanceType: 'c6i.large',
    zone: 'eu-west-1b',
    privateIp: '10.0.0.4',
  },
  ...{ userData: Buffer.of(), metadata: { tokensRequired: true, hopLimit: 1 } },
};

const KEYS = {
  role: 'masters',
  accessKeyId: 'id',
  secretAccessKey: 'secret',
  sessionToken: 'token',
  expiration: new Date('2027-01-02T03:04:05Z'),
};

async function serve() {
  const world: { now: number; caller: MachineFacts } = { now: 0, caller: { spec } };
  const server = createMetadataServer(
    () => world.caller,
    { now: () => world.now, after: () => () => {} },
    async (id) => (id === 'i-1' ? KEYS : undefined),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const ask = async (path: string, init: RequestInit) => {
    const reply = await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}/latest/${path}`, init);
    return reply.ok ? reply.text() : reply.status;
  };
  return {
    world,
    token: (headers: Record<string, string> = { 'X-aws-ec2-metadata-token-ttl-seconds': '60' }, method = 'PUT') =>
      ask('api/token', { method, headers }),
    read: (name: string, token?: unknown) =>
      ask(`meta-data/${name}`, { headers: typeof token === 'string' ? { 'X-aws-ec2-metadata-token': token } : {} }),
  };
}

test('a token serves its own machine until it expires', async () => {
  const { world, token, read } = await serve();
  const mine = await token();
  expect([await read('instance-id', mine), await read('instance-id'), await read('instance-id', 'guess')]).toEqual([
    'i-1',
    401,
    401,
  ]);
  world.caller = { spec: { ...spec, instanceId: 'i-2' } };
  expect(await read('instance-id', mine)).toBe(401);
  world.caller = { spec };
  world.now = 60_000;
  expect(await read('instance-id', mine)).toBe(401);
});

test('no token is needed where the launch did not require one', async () => {
  const { world, read } = await serve();
  world.caller = { spec: { ...spec, metadata: { tokensRequired: false, hopLimit: 1 } } };
  expect(await read('placement/region')).toBe('eu-west-1');
});

test('a token needs a PUT with a lifetime, and no proxy', async () => {
  const { token } = await serve();
  const lifetime = (seconds: string) => ({ 'X-aws-ec2-metadata-token-ttl-seconds': seconds });
  expect(await token(lifetime('60'), 'GET')).toBe(405);
  expect([await token({}), await token(lifetime('21601'))]).toEqual([400, 400]);
  expect(await token({ ...lifetime('60'), 'X-Forwarded-For': '10.0.0.9' })).toBe(403);
});

test('the public address and the spot notice are 404 until there is one', async () => {
  const { world, token, read } = await serve();
  const both = async () => [
    await read('public-ipv4', await token()),
    await read('spot/instance-action', await token()),
  ];
  expect(await both()).toEqual([404, 404]);
  world.caller = { spec, publicIp: '198.18.0.2', interruptedAt: new Date('2027-01-02T03:04:05.678Z') };
  expect(await both()).toEqual(['198.18.0.2', '{"action":"terminate","time":"2027-01-02T03:04:05Z"}']);
});

test("a role's keys go only to its own machine, and only with a token", async () => {
  const { world, token, read } = await serve();
  const folder = 'iam/security-credentials/';
  expect(await read(folder, await token())).toBe('masters');
  expect(JSON.parse(String(await read(`${folder}masters`, await token())))).toMatchObject({
    AccessKeyId: 'id',
    SecretAccessKey: 'secret',
    Token: 'token',
    Expiration: '2027-01-02T03:04:05Z',
  });
  expect([await read(`${folder}masters`), await read(`${folder}other`, await token())]).toEqual([401, 404]);
  world.caller = { spec: { ...spec, instanceId: 'i-2' } };
  expect([await read(folder, await token()), await read(`${folder}masters`, await token())]).toEqual([404, 404]);
});
