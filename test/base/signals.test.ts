import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { anySignal } from '../../src/base/signals.js';

test('it aborts with the reason of the first that does, and passes over those that are absent', () => {
  const [first, second] = [new AbortController(), new AbortController()];
  const signal = anySignal(undefined, first.signal, second.signal);
  expect(signal.aborted).toBe(false);
  second.abort('second');
  first.abort('first');
  expect(signal.reason).toBe('second');
});

test('a timeout that nothing else holds outlasts a garbage collection', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc') as () => void;
  const signal = anySignal(new AbortController().signal, AbortSignal.timeout(200));
  // A weak reference holds until the turn in which it was made has ended.
  await setImmediate();
  collect();
  await expect.poll(() => signal.aborted, { timeout: 5000 }).toBe(true);
});
