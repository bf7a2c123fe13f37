// It is in this suite because it needs Linux's nsenter.
import { once } from 'node:events';
import { connect, type Server } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { GamePod } from '../../src/agent/pods/hand-off.js';
import { listenerWith } from '../../src/agent/pods/pod-network.js';
import { NODE_HELPER, QUICKEST_HELPER } from '../../src/agent/pods/socket-helpers.js';
import { freePort } from '../support/api-server.js';

describe.each([
  { program: 'perl', helper: QUICKEST_HELPER },
  { program: 'node', helper: NODE_HELPER },
])('the helper in $program', ({ program, helper }) => {
  async function listen(ports: GamePod['ports']) {
    const listeners: Server[] = [];
    onTestFinished(() => listeners.forEach((listener) => listener.close()));
    const pod = { network: `/proc/${process.pid}/ns/net`, ports } as GamePod;
    const opened = listenerWith(helper)(pod, (protocol, listener) => {
      listeners.push(listener.on('connection', (socket) => socket.end(protocol)));
    });
    return { listeners, failure: await opened.catch((error: Error) => error.message) };
  }

  test('hands over each port under its name, on loopback only, and again after its connections have closed', async () => {
    expect(helper[0]).toContain(program);
    const ports = { grpc: await freePort(), http: await freePort() };
    for (let round = 0; round < 2; round++) {
      const { listeners, failure } = await listen(ports);
      expect(failure).toBeUndefined();
      expect(listeners.map((one) => one.address())).toMatchObject([{ address: '127.0.0.1' }, { address: '127.0.0.1' }]);
      for (const [name, port] of Object.entries(ports)) expect(await text(connect(port, '127.0.0.1'))).toBe(name);
      await Promise.all(listeners.map((listener) => once(listener.close(), 'close')));
    }
  });

  test('hands over nothing if one port is taken, and says which', async () => {
    const ports = { grpc: await freePort(), http: await freePort() };
    await listen(ports);
    expect(await listen({ ...ports, grpc: await freePort() })).toEqual({
      listeners: [],
      failure: expect.stringMatching(new RegExp(`already in use:? 127.0.0.1:${ports.http}`)),
    });
  });
});
