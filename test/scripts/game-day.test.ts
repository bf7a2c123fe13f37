import { expect, test } from 'vitest';
import { TICKET } from '../../scripts/game-day/fleet.js';
import { programmeOf } from '../../scripts/game-day/programme.js';
import { Referee } from '../../scripts/game-day/referee.js';
import {
  breachesOfFence,
  doubleBookings,
  excuseFor,
  failedErrands,
  figuresOf,
  type MatchRecord,
  sharedPorts,
} from '../../scripts/game-day/verdict.js';
import { SECOND } from '../../src/base/clock.js';
import { Store } from '../../src/kube/store.js';
import type { GameServer } from '../../src/resources/index.js';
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

test.each([
  { rule: 'began before it', changes: { allocatedAt: at(9) }, breaches: 0 },
  { rule: 'has a new server on a new minion', changes: { node: 'i-2', server: 'two' }, breaches: 0 },
  { rule: 'has a fenced minion', changes: { server: 'two' }, breaches: 1 },
  { rule: "has an old server's name on a new minion", changes: { node: 'i-2' }, breaches: 1 },
])('of a fence, a match that $rule is $breaches breaches', ({ changes, breaches }) => {
  const fence = { nodes: ['i-1'], servers: new Set(['one']), at: at(10) };
  expect(breachesOfFence([match({ allocatedAt: at(11), ...changes })], fence)).toHaveLength(breaches);
});

test('each wait and each loss counts in one act, and in the day', () => {
  const matches = [
    match({ heardAt: at(5) }),
    match({ allocatedAt: at(5), heardAt: at(9), endedAt: at(24), lostBecause: 'its game stopped answering' }),
    match({ node: 'i-2', allocatedAt: at(1), endedAt: at(9), lostBecause: 'its server was deleted' }),
    match({ allocatedAt: at(12) }),
  ];
  const waits = [
    { since: at(1), ms: 20, refused: 1, failed: 0 },
    { since: at(9), ms: at(3), refused: 2, failed: 1 },
    { since: at(10), ms: at(2), refused: 0, failed: 2 },
  ];
  const day = { matches, waits, destructions: [{ node: 'i-1', how: 'terminated', at: at(10) }] };
  expect([figuresOf(day, 0, at(10)), figuresOf(day, at(10)), figuresOf(day)]).toEqual([
    { matches: 3, lost: 1, refused: 3, failed: 1, longestWaitMs: at(3) },
    { matches: 1, lost: 1, refused: 0, failed: 2, longestWaitMs: at(2) },
    { matches: 4, lost: 2, refused: 3, failed: 3, longestWaitMs: at(3) },
  ]);
});

test('the referee lets a restore drop only the servers of fenced minions, and still sees a ticket get two', () => {
  const servers = new (class extends Store<GameServer> {
    put(name: string, ticket?: string, nodeName?: string) {
      const server = serverWith({ state: 'Allocated', nodeName }, {}, name);
      Object.assign(server.metadata, { resourceVersion: '1', annotations: { [TICKET]: ticket } });
      this.show([[name, ticket ? server : undefined]]);
    }
  })((error) => expect.unreachable(String(error)));
  const referee = new Referee(servers, (node) => node === 'i-fenced');
  servers.put('one', 'a', 'i-fenced');
  servers.put('two', 'b', 'i-new');
  servers.put('one');
  servers.put('two');
  servers.put('three', 'a', 'i-new');
  expect([referee.endingOf('a'), referee.endingOf('b')]).toEqual([undefined, 'its server was deleted']);
  expect([...referee.faults]).toEqual(['a was given both one and three']);
  expect([...referee.servers]).toEqual(['one', 'two', 'three']);
});

test.each([
  ['restore', 'restore end-fence'],
  ['restore wave', 'restore end-fence wave'],
  ['restore upgrade-kubernetes grow', 'restore upgrade-kubernetes end-fence scaler-off grow'],
  ['upgrade-kubernetes', 'upgrade-kubernetes'],
  ['grow shrink wave', 'grow shrink scaler-on wave'],
])('the acts `%s` are played as `%s`', (asked, played) => {
  expect(programmeOf(asked.split(' ')).map(({ name }) => name)).toEqual(played.split(' '));
});
