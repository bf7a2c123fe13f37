// The work that is timed. Each scenario returns its figures, and leaves the cluster at rest.
import { MINUTE, pause, SECOND, systemClock } from '../../../src/base/clock.js';
import { sum } from '../../../src/base/collections.js';
import { done, notYet } from '../../../src/base/wait.js';
import { median, percentile } from '../figures.js';
import type { Delivery } from './matchmaker.js';
import { growth, writesAnswered } from './meters.js';
import { FIRST_IMAGE, nodeName, templateOf, type Testbed } from './testbed.js';

export type Figures = Record<string, number>;
export type Scenario = (testbed: Testbed, servers: number) => Promise<Figures>;

export const SERVERS_PER_NODE = 50;
const FLEET = 'games';
const SECOND_IMAGE = 'game:2';
// Longer than a watch lasts, and than the period of any routine look at everything.
const IDLE_MS = 35 * SECOND;

const prefixed = (prefix: string, values: ReadonlyMap<string, number>): Figures =>
  Object.fromEntries(Array.from(values, ([name, value]) => [`${prefix}: ${name}`, value]));
const latenciesOf = ({ answers }: Delivery): number[] => answers.map(({ ms }) => ms);

/** The time that the work takes, and the CPU time of each process meanwhile. */
async function timed(testbed: Testbed, work: () => Promise<unknown>): Promise<Figures> {
  const [cpu, started] = [testbed.cpuSeconds(), performance.now()];
  await work();
  return { seconds: (performance.now() - started) / SECOND, ...prefixed('CPU', growth(cpu, testbed.cpuSeconds())) };
}

/** Brings the fleet to this size, from whatever an earlier scenario has left. */
async function fill(testbed: Testbed, servers: number): Promise<void> {
  if (testbed.count('all', FLEET) === servers) return;
  if (testbed.count('all', FLEET) === 0) await testbed.addFleet(FLEET);
  await testbed.scale(FLEET, servers);
  await testbed.writesAtRest();
}

const scaleUp: Scenario = async (testbed, servers) => {
  await testbed.addFleet(FLEET);
  const [writesBefore, ownBefore, emptyMib] = [
    await testbed.writesAtRest(),
    testbed.api.writes,
    testbed.controllerMib(),
  ];
  const figures = await timed(testbed, () => testbed.scale(FLEET, servers));
  const writes = growth(writesBefore, await testbed.writesAtRest());
  const writesPerServer = (sum(writes.values(), Number) - (testbed.api.writes - ownBefore)) / servers;
  return { ...figures, writesPerServer, emptyMib, mib: testbed.controllerMib(), ...prefixed('writes', writes) };
};

const idle: Scenario = async (testbed, servers) => {
  await fill(testbed, servers);
  const before = await writesAnswered(testbed.api);
  const figures = await timed(testbed, () => pause(systemClock, IDLE_MS));
  const writes = growth(before, await writesAnswered(testbed.api));
  const otherWrites = sum(writes, ([key, count]) => (key.includes(' leases ') ? 0 : count));
  return { ...figures, otherWrites, ...prefixed('writes', writes) };
};

const nodeLoss: Scenario = async (testbed, servers) => {
  await fill(testbed, servers);
  const node = nodeName(0);
  const lost = testbed.count('ready', node);
  const figures = await timed(testbed, async () => {
    await testbed.standIns.deleteNode(node);
    await testbed.until('the lost servers to be replaced', () => {
      const ready = testbed.count('ready', FLEET) - testbed.count('ready', node);
      return ready >= servers ? done(true) : notYet(`${ready} Ready`);
    });
  });
  return { ...figures, lost };
};

/** One at a time with pauses, one at a time without, and fifty clients at once, who take this share of `servers`. */
async function allocateThreeWays(testbed: Testbed, servers: number, share: number): Promise<Figures> {
  const singles = { fleet: FLEET, count: Math.ceil(servers * 0.02), forMs: 4 * SECOND };
  const spaced = await testbed.allocate({ ...singles, pace: { everyMs: 100 } });
  const backToBack = await testbed.allocate({ ...singles, pace: { clients: 1 } });
  const cpu = testbed.cpuSeconds();
  const crowd = await testbed.allocate({
    fleet: FLEET,
    count: Math.floor(servers * share),
    pace: { clients: 50 },
    forMs: MINUTE,
  });
  return {
    spacedMs: median(latenciesOf(spaced)),
    backToBackMs: median(latenciesOf(backToBack)),
    perSecond: crowd.answers.length / crowd.seconds,
    ...prefixed('CPU', growth(cpu, testbed.cpuSeconds())),
  };
}

const allocation: Scenario = async (testbed, servers) => {
  await fill(testbed, servers);
  const first = await allocateThreeWays(testbed, servers, 0.2);
  await testbed.stopBatching();
  await testbed.writesAtRest();
  const unbatched = await allocateThreeWays(testbed, servers, 0.7);
  return { ...first, refused: testbed.refusals.length, ...prefixed('unbatched', new Map(Object.entries(unbatched))) };
};

const rollout: Scenario = async (testbed, servers) => {
  const size = servers / 2;
  await fill(testbed, size);
  const before = await writesAnswered(testbed.api);
  let leastReady = size;
  const stopWatching = testbed.standIns.servers.onChange(() => {
    leastReady = Math.min(leastReady, testbed.count('ready', FLEET));
  });
  const figures = await timed(testbed, async () => {
    await testbed.changeFleet(FLEET, { template: templateOf(SECOND_IMAGE) });
    await testbed.until('the rollout', () => {
      const [ready, old] = [testbed.count('ready', SECOND_IMAGE), testbed.count('all', FIRST_IMAGE)];
      return ready >= size && old === 0 ? done(true) : notYet(`${ready} new servers Ready, ${old} old ones left`);
    });
  });
  stopWatching();
  return { ...figures, leastReady, ...prefixed('writes', growth(before, await writesAnswered(testbed.api))) };
};

/** Twenty allocations a second from one fleet, while another grows. */
const busyAllocation: Scenario = async (testbed, servers) => {
  await fill(testbed, servers / 2);
  await testbed.stopBatching();
  await testbed.addFleet('growing');
  const order = { fleet: FLEET, count: servers / 2, pace: { everyMs: 50 }, forMs: 15 * MINUTE };
  const [delivery, figures] = await Promise.all([
    testbed.allocate(order),
    timed(testbed, () => testbed.scale('growing', servers)).finally(() => testbed.stopAllocating()),
  ]);
  const latencies = latenciesOf(delivery);
  return {
    ...figures,
    requests: latencies.length,
    refused: testbed.refusals.length,
    medianMs: median(latencies),
    p99Ms: percentile(latencies, 0.99),
  };
};

/** The scenarios of one sitting share a cluster, in this order. */
export const SITTINGS: readonly Readonly<Record<string, Scenario>>[] = [
  { 'scale-up': scaleUp, 'node-loss': nodeLoss, rollout, allocation },
  { 'busy-allocation': busyAllocation },
];

/** Our controller alone, at ten times the size. */
export const TENFOLD: Readonly<Record<string, Scenario>> = { 'scale-up': scaleUp, idle };

/** All that the bare client can do. */
export const BARE: Readonly<Record<string, Scenario>> = { 'scale-up': scaleUp };
