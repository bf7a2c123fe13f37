import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { readMachineFacts } from '../../src/agent/machine/metadata.js';
import { parseRecord } from '../../src/agent/pods/hand-off.js';

type Replies = Record<string, [status: number, body: string]>;

async function factsFrom(replies: Replies) {
  const all: Replies = { token: [200, 'secret'], ...replies };
  const server = createServer(({ url = '', method, headers }, response) => {
    const name = url.replace(/^\/latest\/(api|meta-data)\//, '');
    const allowed = name === 'token' ? method === 'PUT' : headers['x-aws-ec2-metadata-token'] === 'secret';
    const [status, body] = allowed ? (all[name] ?? [404, 'Not Found']) : [401, ''];
    response.writeHead(status).end(body);
  });
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return readMachineFacts(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
}

test('reads the public address and a spot notice, and takes 404 for none', async () => {
  const notice = '{"action": "terminate", "time": "2027-09-18T08:22:00Z"}';
  expect(await factsFrom({ 'public-ipv4': [200, '198.18.0.7'], 'spot/instance-action': [200, notice] })).toEqual({
    publicAddress: '198.18.0.7',
    interruptionAt: '2027-09-18T08:22:00Z',
  });
  expect(await factsFrom({})).toEqual({});
});

test.each<[Replies, string]>([
  [{ token: [403, 'secret'] }, 'answered 403'],
  [{ token: [404, 'secret'] }, 'no token'],
  [{ 'public-ipv4': [500, '198.18.0.7'] }, 'answered 500'],
  [{ 'public-ipv4': [200, '<html>'] }, 'no address'],
  [{ 'spot/instance-action': [200, '{}'] }, 'time'],
])('never takes %j for a value', async (replies, words) => {
  await expect(factsFrom(replies)).rejects.toThrow(words);
});

// Nodes keep the plugin that they booted with, so this must be read for as long as such a node may exist.
const VERSION_1 = {
  version: 1,
  netns: '/var/run/netns/cni-0b1c',
  args: 'K8S_POD_UID=p-1;IgnoreUnknown=1;K8S_POD_NAMESPACE=games;K8S_POD_NAME=duel-x;K8S_POD_INFRA_CONTAINER_ID=ab',
  ips: ['10.128.4.7/24'],
  annotations: { 'kube-up.dev/sdk-ports': '9357,9358', 'kube-up.dev/game-server-uid': 's-1', 'kube-up.dev/more': '' },
};

test("reads the CNI plugin's record", () => {
  expect(parseRecord(JSON.stringify(VERSION_1))).toEqual({
    namespace: 'games',
    name: 'duel-x',
    podUid: 'p-1',
    serverUid: 's-1',
    network: '/run/netns/cni-0b1c',
    ips: ['10.128.4.7'],
    ports: { grpc: 9357, http: 9358 },
  });
});

test.each([
  { version: 2 },
  { netns: '' },
  { args: 'IgnoreUnknown=1' },
  { annotations: { ...VERSION_1.annotations, 'kube-up.dev/sdk-ports': '9357;reboot' } },
])('refuses a record with %j', (change) => {
  expect(() => parseRecord(JSON.stringify({ ...VERSION_1, ...change }))).toThrow('not that of a game server');
});
