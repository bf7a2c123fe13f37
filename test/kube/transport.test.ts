import { once } from 'node:events';
import type { RequestListener } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createAuthority, issueCertificate } from '../../src/base/certificates.js';
import { DAY, SECOND } from '../../src/base/clock.js';
import { fetchUnverifiedClusterInfo, isUnreachable, KubeClient } from '../../src/kube/index.js';
import { VirtualClock } from '../support/virtual-clock.js';

const validity = { now: Date.now(), lifetimeMs: DAY };
const authority = await createAuthority('ca', validity);
const serving = await issueCertificate(authority, { ...validity, usage: 'server', commonName: 's', hosts: ['master'] });

async function serve(listener: RequestListener) {
  const server = createServer(serving, listener).listen(0, '127.0.0.1');
  const seen = { connections: 0, requests: 0 };
  server.on('connection', () => seen.connections++).on('request', () => seen.requests++);
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  const connection = { server: `https://127.0.0.1:${port}`, ca: authority.cert, servername: 'master' };
  const clock = new VirtualClock();
  return { seen, connection, clock, client: new KubeClient(connection, { clock }) };
}

test('requests share one connection', async () => {
  const { client, seen } = await serve((_, response) => response.end('{}'));
  for (let n = 0; n < 5; n++) await client.request({ path: '/' });
  expect(seen).toEqual({ connections: 1, requests: 5 });
});

test('a wrong authority or name is refused, whatever the environment says', async () => {
  const { connection, seen } = await serve((_, response) => response.end('{}'));
  vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
  onTestFinished(() => void vi.unstubAllEnvs());
  const other = await createAuthority('other', validity);
  for (const wrong of [{ ca: other.cert }, { servername: undefined }]) {
    await expect(new KubeClient({ ...connection, ...wrong }).text({ path: '/' })).rejects.toSatisfy(isUnreachable);
  }
  expect(seen.requests).toBe(0);
});

test('cluster-info is fetched from a server that we do not know yet', async () => {
  const { connection } = await serve((request, response) =>
    response.end(JSON.stringify({ data: { at: request.url } })),
  );
  expect(await fetchUnverifiedClusterInfo(connection.server)).toEqual({
    at: '/api/v1/namespaces/kube-public/configmaps/cluster-info',
  });
});

test('a reply that stalls halfway fails at the deadline', async () => {
  const { client, clock, seen } = await serve((_, response) => response.write('{'));
  const outcome = client.request({ path: '/' }).catch(String);
  await expect.poll(() => seen.requests).toBe(1);
  await clock.advance(30 * SECOND);
  expect(await outcome).toContain('no answer within 30s');
});

test('a reply that is cut off is an error, not a short reply', async () => {
  const { client } = await serve((request, response) => response.write('half', () => request.socket.destroy()));
  await expect(client.text({ path: '/' })).rejects.toSatisfy(isUnreachable);
});

test('a busy server is asked again a few times, when it says so', async () => {
  const { connection, seen } = await serve((request, response) =>
    response.writeHead(429, request.url === '/busy' ? { 'retry-after': '0' } : {}).end('no'),
  );
  const client = new KubeClient(connection);
  await expect(client.text({ path: '/eviction' })).rejects.toMatchObject({ code: 429 });
  expect(seen.requests).toBe(1);
  await expect(client.text({ path: '/busy' })).rejects.toThrow('answered 429: no');
  expect(seen.requests).toBe(5);
});

test('an abort rejects with its reason and leaves no timer', async () => {
  const { client, clock } = await serve(() => {});
  const stop = new AbortController();
  const outcome = client.text({ path: '/', signal: stop.signal });
  stop.abort(new Error('enough'));
  await expect(outcome).rejects.toThrow('enough');
  expect(clock.pendingTimers).toBe(0);
});
