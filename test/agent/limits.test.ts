import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect as connectHttp2, type IncomingHttpHeaders } from 'node:http2';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { LIMITS } from '../../src/agent/limits.js';
import { SECOND } from '../../src/base/clock.js';
import { VirtualClock } from '../support/virtual-clock.js';
import { officialSdk, restWatch, webSocketWatch } from './support/clients.js';
import { startSdk } from './support/servers.js';

const times = <T>(count: number, make: (n: number) => T) => Array.from({ length: count }, (_, n) => make(n));

async function rawSocket(port: number) {
  const socket = connect(port, '127.0.0.1').on('error', () => undefined);
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  return socket;
}

function rawGrpc(port: number) {
  const session = connectHttp2(`http://127.0.0.1:${port}`).on('error', () => undefined);
  onTestFinished(() => session.destroy());
  return (method: string) =>
    session
      .request({ ':method': 'POST', ':path': `/agones.dev.sdk.SDK/${method}`, 'content-type': 'application/grpc' })
      .on('error', () => undefined);
}

test('rubbish on either port costs only its connection', async () => {
  const { grpcPort, httpPort, rest } = await startSdk();
  for (const port of [grpcPort, httpPort]) {
    const socket = await rawSocket(port);
    socket.resume().write(Buffer.concat([Buffer.from([0]), randomBytes(50_000)]));
    await expect.poll(() => socket.destroyed).toBe(true);
  }
  expect((await rest('POST', '/ready')).status).toBe(200);
  expect(await (await officialSdk(grpcPort))('alpha.getPlayerCapacity')).toBe(2);
});

test('a gRPC message that does not decode gets an error', async () => {
  const call = rawGrpc((await startSdk()).grpcPort)('SetLabel');
  call.resume().end(Buffer.from([0, 0, 0, 0, 3, 0x0a, 0xff, 0xff]));
  const [trailers] = (await once(call, 'trailers')) as [IncomingHttpHeaders];
  expect(trailers['grpc-status']).toBe('13');
});

test('a message above the limit is refused', async () => {
  const { grpcPort, rest } = await startSdk();
  const value = 'x'.repeat(LIMITS.messageBytes);
  await expect((await officialSdk(grpcPort))('setAnnotation', 'big', value)).rejects.toThrow('RESOURCE_EXHAUSTED');
  expect(await rest('PUT', '/metadata/annotation', { key: 'big', value })).toMatchObject({ status: 429 });
});

test('a server cannot grow without end, and can always shrink', async () => {
  const { rest } = await startSdk();
  const put = async (key: string, size: number) =>
    (await rest('PUT', '/metadata/annotation', { key, value: 'x'.repeat(size) })).status;
  expect([await put('a', 100_000), await put('b', 100_000), await put('c', 100_000)]).toEqual([200, 200, 429]);
  expect([await put('a', 0), await put('c', 100_000)]).toEqual([200, 200]);
});

test('a flood gets errors, and the game is served again once it stops', async () => {
  const sdk = await officialSdk((await startSdk()).grpcPort);
  const results = await Promise.allSettled(times(600, () => sdk('allocate')));
  const errors = results.flatMap((result) => (result.status === 'rejected' ? [String(result.reason)] : []));
  expect(errors.length).toBeGreaterThan(0);
  expect(errors.filter((error) => !error.includes('RESOURCE_EXHAUSTED'))).toEqual([]);
  await expect.poll(() => sdk('alpha.getPlayerCount')).toBe(0);
});

test('a game that calls too fast, one call at a time, is slowed and never refused', async () => {
  const clock = new VirtualClock();
  const { rest } = await startSdk({ clock });
  const withinBurst = LIMITS.calls.burst / LIMITS.stateCallCost;
  let answered = 0;
  const calls = async () => {
    for (; answered < withinBurst + 5; answered++) expect((await rest('POST', '/ready')).status).toBe(200);
  };
  const done = calls();
  await expect.poll(() => clock.pendingTimers).toBe(1);
  expect(answered).toBeLessThanOrEqual(withinBurst);
  await clock.advance(SECOND);
  await done;
});

test('calls that stall halfway cannot pile up, nor keep a health stream out', async () => {
  const call = rawGrpc((await startSdk()).grpcPort);
  const refusals: unknown[] = [];
  for (const stalled of times(LIMITS.openCalls + 10, () => call('SetLabel'))) {
    stalled.on('response', (headers) => refusals.push(headers['grpc-status'])).write(Buffer.from([0, 0]));
  }
  await expect.poll(() => refusals).toEqual(times(10, () => '8'));
  const [trailers] = await once(call('Health').resume().end(Buffer.alloc(5)), 'trailers');
  expect(trailers['grpc-status']).toBe('0');
});

test('pipelined calls that are never read lose their connection, and free their places', async () => {
  const { httpPort, rest } = await startSdk();
  const socket = await rawSocket(httpPort);
  socket.resume().write('GET /watch/gameserver HTTP/1.1\r\n\r\n'.repeat(LIMITS.openCallsAndRefusals + 1));
  await expect.poll(() => socket.destroyed).toBe(true);
  await expect.poll(async () => (await restWatch(httpPort)).status).toBe(200);
  expect((await rest('POST', '/ready')).status).toBe(200);
});

test('connections are bounded, and a REST client that leaks them can still call', async () => {
  const { grpcPort, httpPort, rest } = await startSdk();
  for (const port of [grpcPort, httpPort]) {
    const sockets = await Promise.all(times(LIMITS.connectionsPerPort + 20, () => rawSocket(port)));
    const open = () => sockets.filter((socket) => !socket.resume().destroyed).length;
    await expect.poll(open).toBe(LIMITS.connectionsPerPort);
  }
  expect((await rest('POST', '/health', {})).status).toBe(200);
});

test('watches are bounded, and a closed one frees its place', async () => {
  const { httpPort } = await startSdk();
  const watches = await Promise.all(times(LIMITS.watches, () => restWatch(httpPort)));
  expect((await restWatch(httpPort)).status).toBe(429);
  expect(await once(webSocketWatch(httpPort).socket, 'close')).toContain(1013);
  watches[0]!.stop();
  await expect.poll(async () => (await restWatch(httpPort)).status).toBe(200);
});

test('a watcher that does not read misses versions, holds up nobody, and ends on the newest', async () => {
  const { httpPort, rest } = await startSdk({ clock: { now: fastTime(), after: () => () => undefined } });
  const { socket, events } = webSocketWatch(httpPort);
  await once(socket, 'open');
  socket.pause();
  await rest('PUT', '/metadata/annotation', { key: 'ballast', value: 'x'.repeat(120_000) });
  const changes = 300;
  for (let n = 1; n <= changes; n++) await rest('PUT', '/metadata/annotation', { key: 'n', value: String(n) });
  socket.resume();
  await expect.poll(() => events.at(-1)?.result.object_meta.annotations['agones.dev/sdk-n']).toBe(String(changes));
  expect(events.length).toBeLessThan(changes / 2);
});

/** A second passes with each look, so no call is ever slowed. */
function fastTime() {
  let now = 0;
  return () => (now += SECOND);
}
