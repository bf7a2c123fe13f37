import { expect, test } from 'vitest';
import {
  actOnCounter,
  actOnList,
  allocated,
  missingKeys,
  nextStamp,
} from '../../../src/controller/allocation/actions.js';
import { servedRequests } from '../../../src/controller/allocation/request-ids.js';
import type { CounterAction, ListAction } from '../../../src/resources/index.js';
import { request, server } from './fixtures.js';

test.each<[CounterAction, number, number]>([
  [{ action: 'Increment', amount: 2 }, 7, 10],
  [{ action: 'Increment', amount: 99 }, 10, 10],
  [{ action: 'Decrement', amount: 99 }, 0, 10],
  [{ capacity: 0 }, 0, 0],
  [{ capacity: 3, action: 'Decrement', amount: 1 }, 2, 3],
  [{ capacity: 20, action: 'Increment', amount: 12 }, 17, 20],
])('%j on 5 of 10 gives %i of %i', (action, count, capacity) => {
  expect(actOnCounter({ count: 5, capacity: 10 }, action)).toEqual({ count, capacity });
});

test.each<[ListAction, string]>([
  [{ addValues: ['b', 'c', 'c'] }, 'abc'],
  [{ addValues: ['c', 'd'] }, 'abc'],
  [{ capacity: 1 }, 'a'],
  [{ capacity: 4, addValues: ['c', 'd'] }, 'abcd'],
  [{ addValues: ['c', 'd'], deleteValues: ['a', 'z'] }, 'bc'],
])('%j on a and b, of 3, gives %s', (action, values) => {
  expect(actOnList({ values: ['a', 'b'], capacity: 3 }, action).values.join('')).toBe(values);
});

test('an action on a key that the server lacks creates nothing, and is reported', () => {
  const before = server('a', { counters: { rooms: { count: 0, capacity: 1 } } });
  const { spec } = request({ counters: { seats: { capacity: 1 } }, lists: { guests: { capacity: 1 } } });
  expect(allocated(before, spec).status).toEqual({ ...before.status, state: 'Allocated' });
  expect(missingKeys(before, spec)).toEqual(['counter seats', 'list guests']);
});

test('a server keeps the last 100 request ids of its running match', () => {
  const { spec } = request();
  let current = server('a');
  for (let n = 0; n < 120; n++) current = allocated(current, spec, `id${n}`);
  expect(servedRequests(allocated(current, spec))).toEqual(Array.from({ length: 100 }, (_, n) => `id${n + 20}`));
  expect(servedRequests(allocated({ ...current, status: { state: 'Ready' } }, spec))).toEqual([]);
});

test('the time of an allocation moves on even when the clock does not', () => {
  const before = server('a', {}, { annotations: { 'agones.dev/last-allocated': '2027-01-01T00:00:00Z' } });
  expect(nextStamp(before, Date.UTC(2026, 0))).toBe('2027-01-01T00:00:00.001Z');
  expect(nextStamp(server('b'), Date.UTC(2026, 0))).toBe('2026-01-01T00:00:00.000Z');
});
