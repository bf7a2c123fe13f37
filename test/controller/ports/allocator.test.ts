import { expect, test } from 'vitest';
import { MINUTE } from '../../../src/base/clock.js';
import { PortAllocator } from '../../../src/controller/ports/allocator.js';
import { KubeApiError, KubeUnreachableError } from '../../../src/kube/index.js';
import type { Node, Pod } from '../../../src/resources/core/index.js';
import type { GameServer, GameServerSet } from '../../../src/resources/index.js';
import { aNode, aServer, HandFedStore } from '../../support/servers.js';
import { VirtualClock } from '../../support/virtual-clock.js';

const NO_ANSWER = new KubeUnreachableError('api', 'lost');
const CONFLICT = new KubeApiError({ code: 409 });

/** One node, by default with one port. */
function start(range = '7000-7000') {
  const views = {
    servers: new HandFedStore<GameServer>(),
    sets: new HandFedStore<GameServerSet>(),
    pods: new HandFedStore<Pod>(),
    nodes: new HandFedStore<Node>(),
  };
  const clock = new VirtualClock();
  const ports = new PortAllocator(views, { portRanges: { default: range }, reservedPorts: [] }, clock);
  views.nodes.put(aNode('one'));
  /** The number that a server gets, or why it gets none. Its write then fails. */
  async function tryToStore(name: string, failure: Error) {
    const claim = ports.claim(aServer(name, {}));
    if ('reason' in claim) return claim.reason;
    await expect(claim.store(() => Promise.reject(failure))).rejects.toBe(failure);
    return claim.ports?.[0]?.hostPort;
  }
  return { ...views, clock, ports, tryToStore };
}

test('a port whose write was refused is free at once', async () => {
  const { tryToStore } = start();
  expect([await tryToStore('a', CONFLICT), await tryToStore('b', CONFLICT)]).toEqual([7000, 7000]);
});

test('a port whose write got no answer is kept for that server, for as long as the write could land', async () => {
  const { tryToStore, clock } = start();
  expect(await tryToStore('a', NO_ANSWER)).toBe(7000);
  expect(await tryToStore('b', CONFLICT)).toBe('NoFreePort');
  expect(await tryToStore('a', CONFLICT)).toBe(7000);
  expect(await tryToStore('b', CONFLICT)).toBe('NoFreePort');
  await clock.advance(MINUTE);
  expect(await tryToStore('b', CONFLICT)).toBe(7000);
});

test('the doubt ends when the server is seen, or with the term', async () => {
  const { tryToStore, servers, ports, clock } = start();
  await tryToStore('a', NO_ANSWER);
  servers.put(aServer('a', { state: 'Shutdown' }));
  expect(await tryToStore('b', NO_ANSWER)).toBe(7000);
  ports.releaseClaims();
  expect(clock.pendingTimers).toBe(0);
});

test('a server whose pod we cannot see keeps its port until it ends, since players may still be sent there', async () => {
  const { tryToStore, servers } = start();
  const ports = [{ portPolicy: 'Static', containerPort: 7654, hostPort: 7000 }];
  servers.put(aServer('a', { state: 'Allocated', nodeName: 'one' }, {}, { ports }));
  expect(await tryToStore('b', CONFLICT)).toBe('NoFreePort');
  servers.put(aServer('a', { state: 'Unhealthy', nodeName: 'one' }, {}, { ports }));
  expect(await tryToStore('b', CONFLICT)).toBe(7000);
});

test('after the scheduler refuses a server, its set gets a number that another node has free', () => {
  const { servers, nodes, ports } = start('7000-7002');
  const holding = (...numbers: number[]) => ({
    ports: numbers.map((hostPort) => ({ portPolicy: 'Static', containerPort: hostPort, hostPort })),
  });
  for (const name of ['two', 'three']) nodes.put(aNode(name));
  servers.put(aServer('a', { state: 'Allocated', nodeName: 'one' }, {}, holding(7002)));
  servers.put(aServer('b', { state: 'Allocated', nodeName: 'two' }, {}, holding(7001, 7002)));
  servers.put(aServer('c', { state: 'Allocated', nodeName: 'three' }, {}, holding(7000, 7001)));
  const next = () => {
    const claim = ports.claim(aServer('next', {}));
    ports.releaseClaims();
    return 'reason' in claim ? claim.reason : claim.ports?.[0]?.hostPort;
  };
  expect([next(), next()]).toEqual([7000, 7000]);
  ports.giveUp(aServer('refused', {}, {}, holding(7000)));
  expect(next()).toBe(7002);
  ports.giveUp(aServer('refused', {}, {}, holding(7002)));
  expect(next()).toBe(7000);
});
