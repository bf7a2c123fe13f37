import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Session } from '../../src/agent/pods/session.js';
import { HealthCheck } from '../../src/agent/sdk/health.js';
import type { ClusterLink } from '../../src/agent/store/cluster-record.js';
import { HOUR, MINUTE, SECOND } from '../../src/base/clock.js';
import { VirtualClock } from '../support/virtual-clock.js';
import { officialSdk, restClient } from './support/clients.js';
import { serverWith } from './support/servers.js';

/** A game's session whose API server never answers, so that its draft shows what the agent would write. */
async function startGame({ health = {}, recovered = false, startedAgoMs = undefined as number | undefined } = {}) {
  const clock = new VirtualClock();
  const server = serverWith({}, { health });
  server.metadata.uid = 'server';
  const servers = { get: () => server, track: () => new Promise(() => undefined) };
  const pod = { ...server.metadata, namespace: 'default', podUid: 'pod', serverUid: 'server', network: '', ips: [] };
  const link = { clock, servers } as unknown as ClusterLink;
  const session = new Session({ ...pod, ports: { grpc: 0, http: 0 } }, link, { recovered });
  onTestFinished(() => session.end());

  async function listen(protocol: 'grpc' | 'http') {
    const listener = createServer();
    session.sdk.serve(protocol, listener);
    await once(listener.listen(0, '127.0.0.1'), 'listening');
    return (listener.address() as AddressInfo).port;
  }
  function startContainer(containerID = 'first', agoMs = 0) {
    const state = { running: { startedAt: new Date(clock.now() - agoMs).toISOString() } };
    const status = { containerStatuses: [{ name: 'game', containerID, state }] };
    session.observePod({ metadata: { name: 'one', uid: 'pod' }, spec: { containers: [] }, status });
  }
  if (startedAgoMs !== undefined) startContainer('first', startedAgoMs);
  session.begin();
  const rest = restClient(await listen('http'));
  const status = () => session.record.versions!.draft.status;
  const stateAfter = async (ms: number) => (await clock.advance(ms), status().state);
  return { clock, listen, rest, ping: () => rest('POST', '/health', {}), startContainer, status, stateAfter };
}

test('a game that never pings goes Unhealthy after the delay and three periods', async () => {
  const game = await startGame({ startedAgoMs: 0 });
  expect(await game.stateAfter(20 * SECOND - 1)).toBe('Scheduled');
  expect(await game.stateAfter(1)).toBe('Unhealthy');
  expect(game.status().message).toBe('The game sent no health ping for 3 periods of 5s.');
  await game.rest('POST', '/ready');
  expect(game.status().state).toBe('Unhealthy');
});

test('any ping starts the count again, and the end comes 15 to 20 s after the last', async () => {
  const game = await startGame({ startedAgoMs: 0 });
  for (let pings = 0; pings < 10; pings++) {
    await game.ping();
    expect(await game.stateAfter(14 * SECOND)).toBe('Scheduled');
  }
  expect(await game.stateAfter(6 * SECOND)).toBe('Unhealthy');
});

test('an image that takes 60 s to pull, with an initial delay of 5 s, reaches Ready', async () => {
  const game = await startGame({ health: { initialDelaySeconds: 5 } });
  await game.clock.advance(MINUTE);
  game.startContainer();
  await game.clock.advance(4 * SECOND);
  await game.rest('POST', '/ready');
  expect(game.status().state).toBe('Ready');
});

test('a restarted container gets its initial delay again', async () => {
  const game = await startGame({ startedAgoMs: 0 });
  await game.clock.advance(19 * SECOND);
  game.startContainer('second');
  expect(await game.stateAfter(19 * SECOND)).toBe('Scheduled');
});

test('a game with health disabled needs no pings', async () => {
  const game = await startGame({ startedAgoMs: 0, health: { disabled: true } });
  expect(await game.stateAfter(HOUR)).toBe('Scheduled');
});

test('a ping every 70 s, with a period of 120 s, keeps one stream open for hours', async () => {
  const game = await startGame({ startedAgoMs: 0, health: { periodSeconds: 120, failureThreshold: 1 } });
  const sdk = await officialSdk(await game.listen('grpc'));
  const [heard, broken] = [vi.spyOn(HealthCheck.prototype, 'ping'), vi.fn()];
  onTestFinished(() => heard.mockRestore());
  for (let pings = 1; pings <= (3 * HOUR) / (70 * SECOND); pings++) {
    await sdk('health', broken);
    await expect.poll(() => heard.mock.calls.length, { interval: 1 }).toBe(pings);
    expect(await game.stateAfter(70 * SECOND)).toBe('Scheduled');
  }
  expect(broken).not.toHaveBeenCalled();
  expect(await game.stateAfter(4 * MINUTE)).toBe('Unhealthy');
});

test('after a crash of the agent, a running game is excused until it pings again', async () => {
  const game = await startGame({ recovered: true, startedAgoMs: MINUTE });
  expect(await game.stateAfter(HOUR)).toBe('Scheduled');
  await game.ping();
  expect(await game.stateAfter(20 * SECOND)).toBe('Unhealthy');
});

test('a game that starts after the crash is not excused', async () => {
  const game = await startGame({ recovered: true });
  await game.clock.advance(MINUTE);
  game.startContainer();
  expect(await game.stateAfter(20 * SECOND)).toBe('Unhealthy');
});

test('a period in which the agent itself was held up does not count', async () => {
  const clock = new VirtualClock();
  const failed = vi.fn();
  let stallMs = 0;
  const check = new HealthCheck({ now: () => clock.now() + stallMs, after: clock.after.bind(clock) }, failed);
  check.start({ disabled: false, initialDelaySeconds: 1, periodSeconds: 1, failureThreshold: 1 }, { excused: false });
  stallMs = 10 * SECOND;
  await clock.advance(2 * SECOND);
  expect(failed).not.toHaveBeenCalled();
  await clock.advance(SECOND);
  expect(failed).toHaveBeenCalledOnce();
});
