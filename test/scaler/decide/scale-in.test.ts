import { expect, test } from 'vitest';
import { type Case, check, decisionOf, pods, serverOn } from './cases.js';

const have = [{ id: 'a' }];
const onA = { nodeName: 'a' };
const evictable = (is: boolean) => ({ annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': `${is}` } });
const kept = { 'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true' };
const two = [{ id: 'a' }, { id: 'b' }];
test.each<Case>([
  { rule: 'an empty minion goes', things: [], have, expected: 'drain a idle' },
  { rule: 'but not below the min', things: [], have, given: { minMinions: 1 }, expected: '' },
  ...two.map(({ id }, n) => ({
    rule: `the one with fewer matches goes, when ${id} has one`,
    things: [serverOn(id, 'Allocated', 'GameServerSet'), serverOn(two[1 - n]!.id, 'Ready', 'GameServerSet')],
    have: two,
    expected: `drain ${two[1 - n]!.id} idle`,
  })),
  { rule: 'a pod needs room elsewhere', things: [pods(1, 'ReplicaSet', onA)], have, expected: '' },
  { rule: 'an idle server with no fleet keeps it', things: [serverOn('a', 'Ready')], have, expected: '' },
  { rule: 'its match is waited for', things: [serverOn('a', 'Allocated')], have, expected: 'drain a idle' },
  { rule: 'an annotation keeps it', things: [], have: [{ id: 'a', annotations: kept }], expected: '' },
])('$rule', check);

test.each([
  ['ReplicaSet', {}, 'drain a idle, drain c idle'],
  ['ReplicaSet', evictable(false), 'drain b idle, drain c idle'],
  ['Job', {}, 'drain b idle, drain c idle'],
  [undefined, {}, 'drain b idle, drain c idle'],
  [undefined, evictable(true), 'drain a idle, drain c idle'],
])('a pod of a %s with %j', (owner, more, expected) => {
  const things = [pods(1, owner, onA, '', more), serverOn('b', 'Allocated', 'GameServerSet')];
  const { words } = decisionOf({ things, have: [...two, { id: 'c' }] });
  expect(words.split(', ').sort().join(', ')).toBe(expected);
});
