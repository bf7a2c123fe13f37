import { expect, test } from 'vitest';
import { done, notYet, waitFor } from '../../src/base/wait.js';
import { VirtualClock } from '../support/virtual-clock.js';

const timing = { everyMs: 1000, withinMs: 90_000 };

test('a wait ends with the value, and reports each thing that it saw once', async () => {
  const clock = new VirtualClock();
  const looks = [notYet('pending'), notYet('pending'), notYet('booting'), done(7)];
  const saw: string[] = [];
  const wait = waitFor('a machine', { ...timing, clock, onSaw: (text) => saw.push(text) }, () => looks.shift()!);
  await clock.advance(3000);
  expect(await wait).toBe(7);
  expect(saw).toEqual(['pending', 'booting']);
});

test('a deadline names the subject and what was last seen', async () => {
  const clock = new VirtualClock();
  const wait = waitFor('a machine', { ...timing, clock }, () => notYet('pending')).catch(String);
  await clock.advance(90_000);
  expect(await wait).toBe('DeadlineError: Waited 1m30s for a machine. Last seen: pending');
});

test('an abort ends a wait at once, and leaves no timer', async () => {
  const clock = new VirtualClock();
  const abort = new AbortController();
  const wait = waitFor('a machine', { ...timing, clock, signal: abort.signal }, () => notYet('pending'));
  await clock.advance(10);
  abort.abort(new Error('stopped'));
  await expect(wait).rejects.toThrow('stopped');
  expect(clock.pendingTimers).toBe(0);
});
