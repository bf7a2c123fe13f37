import { expect, test } from 'vitest';
import { likeliest, pickByPrefix, wholeRef } from '../../src/operations/prefix.js';
import { namesOfObject } from '../../src/reports/names.js';

const objects = (...keys: string[]) =>
  keys.map((key) => ({ key, metadata: { namespace: key.split('/')[0], name: key.split('/')[1]! } }));
const FLEETS = objects('default/arena', 'default/arena-eu', 'default/lobby', 'test/lobby', 'test/racing');
const SERVERS = objects('default/arena-x7k2p', 'test/racing-abcde');
const pick = (typed: string) =>
  pickByPrefix('thing', typed, likeliest(typed, [FLEETS, SERVERS], namesOfObject), namesOfObject).key;

test.each([
  { rule: 'a whole name beats a longer one', typed: 'arena', picked: 'default/arena' },
  { rule: 'a fleet beats its own servers', typed: 'r', picked: 'test/racing' },
  { rule: 'a server is found by its start', typed: 'arena-x', picked: 'default/arena-x7k2p' },
  { rule: 'a namespace settles a tie', typed: 'test/l', picked: 'test/lobby' },
])('$rule', ({ typed, picked }) => {
  expect(pick(typed)).toBe(picked);
});

test.each([
  { typed: 'are', message: 'could be any of: arena, arena-eu.' },
  { typed: 'lobby', message: 'could be any of: lobby, test/lobby.' },
  { typed: 'arnea', message: 'Did you mean arena?' },
  { typed: 'te', message: 'Found no thing' },
  { typed: '', message: 'is empty' },
])('refuses $typed', ({ typed, message }) => {
  expect(() => pick(typed)).toThrow(message);
});

test('a whole name may bring its namespace, unless another one was asked for', () => {
  expect(wholeRef('arena', undefined)).toEqual({ namespace: 'default', name: 'arena' });
  expect(wholeRef('arena', 'test')).toEqual({ namespace: 'test', name: 'arena' });
  expect(wholeRef('test/arena', undefined)).toEqual({ namespace: 'test', name: 'arena' });
  expect(wholeRef('test/arena', 'test')).toEqual({ namespace: 'test', name: 'arena' });
  expect(() => wholeRef('test/arena', 'live')).toThrow('test/arena is not in the namespace live.');
});
