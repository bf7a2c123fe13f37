import { expect, test } from 'vitest';
import { DAY, MINUTE, SECOND } from '../../../src/base/clock.js';
import { timestampOf } from '../../../src/base/timestamp.js';
import { RecordBudget, surplusOf } from '../../../src/controller/ended/bounds.js';
import { PodHolds } from '../../../src/controller/ended/pod-holds.js';
import type { EndedServer } from '../../../src/resources/index.js';
import { VirtualClock } from '../../support/virtual-clock.js';

const NOW = Date.UTC(2027, 0, 1);

function aRecord(ageMs: number, spec: Partial<EndedServer['spec']> = {}) {
  const usual = { outcome: 'failed', fleet: 'a', nodeName: 'n', lastState: 'Scheduled' };
  return { metadata: { name: 's' }, spec: { ...usual, endedAt: timestampOf(NOW - ageMs), ...spec } } as EndedServer;
}
/** Newest first, a second apart. */
const many = (length: number, specOf: (n: number) => Partial<EndedServer['spec']> = () => ({})) =>
  Array.from({ length }, (_, n) => aRecord(n * SECOND, specOf(n)));

test('a record is kept for a day', () => {
  const records = [aRecord(DAY - SECOND), aRecord(DAY)];
  expect(surplusOf(records, NOW)).toEqual([records[1]]);
});

test("a node's oldest records go, and a crash loop or a scale-down pushes out no other crash", () => {
  const others = [aRecord(DAY / 2, { fleet: 'b' }), aRecord(DAY / 2, { lastState: 'Allocated' })];
  const [loop, removed] = [many(100), many(100, () => ({ outcome: 'removed' }))];
  expect(surplusOf([...others, ...loop, ...removed], NOW)).toEqual([...loop.slice(48), ...removed.slice(10)]);
});

test('nodes that come and go leave 2,200 records at most', () => {
  const outcomes = ['failed', 'finished', 'removed'] as const;
  const records = outcomes.flatMap((outcome) => many(1500, (n) => ({ outcome, nodeName: `n${n % 300}` })));
  expect(records.length - surplusOf(records, NOW).length).toBe(2200);
});

test('a flood gets few records, and leaves room for a crash elsewhere', async () => {
  const clock = new VirtualClock();
  const budget = new RecordBudget(clock);
  const taken = (records: EndedServer[]) => records.filter((record) => budget.take(record)).length;
  expect(taken(many(1000, () => ({ outcome: 'removed' })))).toBe(10);
  expect(taken(many(1000))).toBe(50);
  expect(taken([aRecord(0, { lastState: 'Allocated' })])).toBe(1);
  expect(taken(many(1000, (n) => ({ fleet: `f${n}` })))).toBe(49);
  await clock.advance(10 * SECOND);
  expect(taken(many(1000))).toBe(10);
  await clock.advance(10 * MINUTE);
  expect(taken(many(1000))).toBe(50);
});

test('a pod is held until its log is read, and for a second at most', async () => {
  const clock = new VirtualClock();
  const [holds, released] = [new PodHolds(clock), [] as string[]];
  holds.onRelease((key) => released.push(key));
  holds.hold('read', Promise.resolve());
  holds.hold('silent', new Promise(() => {}));
  await clock.advance(SECOND - 1);
  expect([released, holds.has('silent')]).toEqual([['read'], true]);
  await clock.advance(1);
  expect([released, holds.has('silent')]).toEqual([['read', 'silent'], false]);
});
