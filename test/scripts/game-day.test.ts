import { expect, test } from 'vitest';
import {
  doubleBookings,
  excuseFor,
  failedErrands,
  type MatchRecord,
  sharedPorts,
} from '../../scripts/game-day/verdict.js';
import { SECOND } from '../../src/base/clock.js';
import { serverWith } from '../agent/support/servers.js';

const at = (seconds: number) => seconds * SECOND;
const first = { ticket: 'a', server: 'one', node: 'i-1', address: '198.18.0.1', port: 7000, allocatedAt: 0 };
const match = (changes: Partial<MatchRecord>) => ({ ...first, ...changes });

test.each([
  { rule: 'went silent with its machine', lost: { heardAt: at(99), endedAt: at(115) }, excused: true },
  { rule: 'was sent to the dead machine', lost: { allocatedAt: at(110), endedAt: at(125) }, excused: true },
  { rule: 'was on another machine', lost: { node: 'i-2', heardAt: at(99), endedAt: at(115) }, excused: false },
  { rule: 'was over before its machine went', lost: { heardAt: at(98), endedAt: at(99) }, excused: false },
  { rule: 'had long been silent by then', lost: { heardAt: at(86), endedAt: at(101) }, excused: false },
])('a lost match that $rule: excused $excused', ({ lost, excused }) => {
  const destruction = { node: 'i-1', how: 'terminated', at: at(100) };
  expect(excuseFor(match(lost), [destruction])).toBe(excused ? destruction : undefined);
});

test.each([
  { rule: 'the same server afterwards', second: { allocatedAt: at(10) }, twice: [] },
  { rule: 'the same port of another machine', second: { server: 'two', address: '198.18.0.2' }, twice: [] },
  { rule: 'the same server meanwhile', second: { port: 7001 }, twice: ['one'] },
  { rule: 'the same port meanwhile', second: { server: 'two' }, twice: ['198.18.0.1:7000'] },
])('a second match on $rule', ({ second, twice }) => {
  const matches = [match({ ticket: 'b', allocatedAt: at(9), ...second }), match({ endedAt: at(10) })];
  expect(doubleBookings(matches)).toEqual(twice.map((what) => `${what} was given to b while a had it`));
});

test('a failed look-up or call counts against the day, though its match was played', () => {
  const failure = 'callService: getaddrinfo EAI_AGAIN';
  const matches = [match({ errands: { done: 9 } }), match({ ticket: 'b', errands: { done: 9, failure } }), match({})];
  expect(failedErrands(matches)).toEqual([`b on i-1 failed in ${failure}`]);
});

test('a port is shared only by live servers on one node', () => {
  const on = (name: string, nodeName: string, state: 'Ready' | 'Shutdown' = 'Ready') =>
    serverWith({ nodeName, state, ports: [{ name: 'default', port: 7000 }] }, {}, name);
  expect(sharedPorts([on('a', 'i-1'), on('b', 'i-2'), on('c', 'i-1', 'Shutdown')])).toEqual([]);
  expect(sharedPorts([on('a', 'i-1'), on('b', 'i-1')])).toEqual(['Port 7000 of i-1 is held by a and b']);
});
