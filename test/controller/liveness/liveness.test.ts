import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import { Liveness } from '../../../src/controller/liveness/liveness.js';
import { PROBED_PORTS } from '../../../src/controller/liveness/probe.js';
import { type KubeApi, KubeApiError } from '../../../src/kube/index.js';
import type { Node } from '../../../src/resources/core/index.js';
import { LABELS } from '../../../src/resources/index.js';
import { VirtualClock } from '../../support/virtual-clock.js';

const aMinion = (name: string): Node => ({
  metadata: { name, labels: { [LABELS.nodeRole]: 'minion' } },
  status: { addresses: [{ type: 'InternalIP', address: name }], conditions: [{ type: 'Ready', status: 'True' }] },
});

/** The minions are named 0, 1 and so on, and each has its name for an address. */
async function probing(size: number) {
  const clock = new VirtualClock();
  const nodes = Array.from({ length: size }, (_, n) => aMinion(`${n}`));
  const world = {
    answers: (_minion: number, _port: number): boolean => true,
    renewTime: (): string | undefined => 'long ago',
    leaseReads: 0,
  };
  async function get() {
    world.leaseReads++;
    const renewTime = world.renewTime();
    if (!renewTime) throw new KubeApiError({ code: 404 });
    return { spec: { renewTime } };
  }
  const liveness = new Liveness({ api: { get } as unknown as KubeApi, clock, log: pino({ enabled: false }), nodes });
  const stop = new AbortController();
  const running = liveness
    .run(async (address, port) => world.answers(Number(address), port), stop.signal)
    .catch(() => {});
  const end = () => (stop.abort(), running);
  onTestFinished(end);
  await clock.advance(2.5 * SECOND);

  /** Every minion that was passed over at any moment of this time. */
  async function passedOverDuring(ms: number) {
    const seen = new Set<string>();
    for (let passed = 0; passed < ms; passed += 25) {
      await clock.advance(25);
      for (const name of liveness.verdict.unreachable) seen.add(name);
    }
    return seen.size;
  }
  return { clock, world, nodes, liveness, end, passedOverDuring, unreachable: () => [...liveness.verdict.unreachable] };
}

test.each([
  { size: 1, dead: 1, passedOver: 1 },
  { size: 2, dead: 1, passedOver: 1 },
  { size: 2, dead: 2, passedOver: 0 },
  { size: 3, dead: 2, passedOver: 2 },
  { size: 10, dead: 8, passedOver: 0 },
  { size: 1000, dead: 334, passedOver: 334 },
  { size: 1000, dead: 1000, passedOver: 0 },
])(
  'when $dead of $size minions fall silent, $passedOver are passed over within 4 s',
  async ({ size, dead, passedOver }) => {
    const { world, liveness, passedOverDuring } = await probing(size);
    world.answers = (minion) => minion >= dead;
    expect(await passedOverDuring(4 * SECOND)).toBe(passedOver);
    expect(liveness.verdict.isCutOff).toBe(passedOver === 0);
  },
);

test('a minion is offered again once it answers, and a short silence is not held against it', async () => {
  const { clock, world, unreachable, passedOverDuring } = await probing(2);
  world.answers = (minion) => minion > 0;
  await clock.advance(20 * SECOND);
  expect(unreachable()).toEqual(['0']);
  world.answers = () => true;
  await clock.advance(2 * SECOND);
  expect(unreachable()).toEqual([]);

  const until = clock.now() + 2 * SECOND;
  world.answers = (minion) => minion > 0 || clock.now() > until;
  expect(await passedOverDuring(6 * SECOND)).toBe(0);
});

test.each(Object.entries(PROBED_PORTS))(
  'a minion on which only %s answers is alive, and costs no request',
  async (_, open) => {
    const { world, passedOverDuring } = await probing(1);
    world.answers = (_minion, port) => port === open;
    expect([await passedOverDuring(10 * SECOND), world.leaseReads]).toEqual([0, 0]);
  },
);

test('a minion that renews its lease is offered although no probe reaches it, and its lease is then left alone', async () => {
  const { clock, world, unreachable, passedOverDuring } = await probing(1);
  world.answers = () => false;
  await clock.advance(5 * SECOND);
  expect(unreachable()).toEqual(['0']);
  world.renewTime = () => 'just now';
  await clock.advance(4 * SECOND);
  const { leaseReads } = world;
  expect([await passedOverDuring(MINUTE), world.leaseReads]).toEqual([0, leaseReads]);
});

test('a Node that has no lease and never answered, as a simulated one, is never passed over', async () => {
  const { world, nodes, passedOverDuring } = await probing(0);
  Object.assign(world, { answers: () => false, renewTime: () => undefined });
  nodes.push(aMinion('0'));
  expect(await passedOverDuring(10 * SECOND)).toBe(0);
  expect(world.leaseReads).toBe(1);
});

test('a new minion that falls silent before its first lease is passed over, until that lease comes', async () => {
  const { clock, world, unreachable } = await probing(1);
  Object.assign(world, { answers: () => false, renewTime: () => undefined });
  await clock.advance(4 * SECOND);
  expect(unreachable()).toEqual(['0']);
  world.renewTime = () => 'just now';
  await clock.advance(4 * SECOND);
  expect(unreachable()).toEqual([]);
});

test('minions that are not Ready do not make the controller think itself cut off, and no verdict outlives a term', async () => {
  const { clock, world, nodes, end, unreachable } = await probing(3);
  for (const node of nodes.slice(1)) node.status!.conditions = [];
  world.answers = () => false;
  await clock.advance(4 * SECOND);
  expect(unreachable()).toEqual(['0']);
  await end();
  expect(unreachable()).toEqual([]);
});

test("a new leader's sweep passes over a lost zone's minions after one probe, until they answer", async () => {
  const { clock, world, liveness, unreachable } = await probing(3);
  world.answers = (minion, port) => minion === 1 || (minion === 2 && port === PROBED_PORTS.kubelet);
  const probe = (address: string, port: number) =>
    address !== '0' ? Promise.resolve(world.answers(Number(address), port)) : new Promise<boolean>(() => {});
  const swept = liveness.sweep(probe, new AbortController().signal);
  await clock.advance(SECOND);
  await swept;
  expect(unreachable()).toEqual(['0']);
  world.answers = () => true;
  await clock.advance(2 * SECOND);
  expect(unreachable()).toEqual([]);
});
