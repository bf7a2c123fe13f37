import { expect, test } from 'vitest';
import { MINUTE, pause, SECOND } from '../../src/base/clock.js';
import { type Reconcile, WorkQueue } from '../../src/kube/index.js';
import { VirtualClock } from '../support/virtual-clock.js';

function start(
  reconcile: (key: string, clock: VirtualClock) => ReturnType<Reconcile>,
  concurrency = 2,
  staggerMs?: () => number,
) {
  const [clock, stop] = [new VirtualClock(0), new AbortController()];
  const runs: string[] = [];
  const failed: string[] = [];
  const queue = new WorkQueue({
    clock,
    concurrency,
    staggerMs,
    onError: (key) => failed.push(key),
    reconcile: (key) => (runs.push(`${key}@${clock.now()}`), reconcile(key, clock)),
  });
  return { queue, clock, runs, failed, stop, running: queue.run(stop.signal) };
}

const slow = (_key: string, clock: VirtualClock) => pause(clock, 100);
const broken = () => Promise.reject(new Error('broken'));

test('repeat keys collapse, and only so many run at once', async () => {
  const { queue, clock, runs } = start(slow);
  for (const key of 'aabcb') queue.add(key);
  await clock.advance(SECOND);
  expect(runs).toEqual(['a@0', 'b@0', 'c@100']);
});

test('staggered keys take turns, and one that hangs holds up the next only that long', async () => {
  let staggerMs = 100;
  const work = (key: string, clock: VirtualClock) => pause(clock, key === 'b' ? MINUTE : 30);
  const { queue, clock, runs } = start(work, 9, () => staggerMs);
  for (const key of 'abcd') queue.add(key);
  await clock.advance(SECOND);
  staggerMs = 0;
  for (const key of 'ef') queue.add(key);
  await clock.advance(SECOND);
  expect(runs).toEqual(['a@0', 'b@30', 'c@130', 'd@160', 'e@1000', 'f@1000']);
});

test('a key touched while it runs runs once more, afterwards', async () => {
  const { queue, clock, runs } = start(slow);
  queue.add('a');
  await clock.advance(10);
  queue.add('a');
  queue.add('a');
  await clock.advance(SECOND);
  expect(runs).toEqual(['a@0', 'a@100']);
});

test('a returned delay runs the key again, and the earliest delay counts', async () => {
  const { queue, clock, runs } = start(async () => 500);
  for (const ms of [300, 100, 200]) queue.addAfter('a', ms);
  await clock.advance(SECOND);
  expect(runs).toEqual(['a@100', 'a@600']);
});

test('failures back off to a ceiling, and a success forgets them', async () => {
  let healthy = false;
  const { queue, clock, runs, failed } = start(async () => (healthy ? undefined : broken()));
  queue.add('a');
  await clock.advance(16 * SECOND);
  expect(runs.slice(0, 4)).toEqual(['a@0', 'a@20', 'a@60', 'a@140']);
  expect(runs.slice(-2)).toEqual(['a@10100', 'a@15100']);
  expect(failed).toHaveLength(runs.length);
  healthy = true;
  await clock.advance(14 * SECOND);
  healthy = false;
  queue.add('a');
  await clock.advance(20);
  expect(runs.slice(-2)).toEqual(['a@30000', 'a@30020']);
});

test('when every key fails, retries are spread out', async () => {
  const { queue, clock, runs } = start(broken);
  for (let n = 0; n < 1000; n++) queue.add(`key-${n}`);
  await clock.advance(SECOND);
  expect(runs.length).toBeLessThan(1000 + 210);
});

test('stopping waits for running work, and the next run takes up what was left', async () => {
  const { queue, clock, runs, stop, running } = start(slow, 1);
  queue.add('a');
  queue.add('b');
  queue.addAfter('c', MINUTE);
  await clock.advance(10);
  stop.abort();
  const stoppedAt = running.then(() => clock.now());
  await clock.advance(990);
  expect([await stoppedAt, clock.pendingTimers]).toEqual([100, 0]);
  void queue.run(new AbortController().signal);
  await clock.advance(SECOND);
  expect(runs).toEqual(['a@0', 'b@1000', 'c@1100']);
});
