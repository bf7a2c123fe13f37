import { expect, test } from 'vitest';
import { gameProblems } from '../../src/reports/problems.js';
import type { GameServer } from '../../src/resources/index.js';

const IN_A_SET = { ownerReferences: [{ kind: 'GameServerSet', controller: true }] };
const OLD_PORT = { reason: 'PortNotAllowed', message: 'Port 7000 is now reserved.' };
const remedy = expect.stringContaining('`kube-up delete eu/lone`');

test.each([
  { rule: 'a Ready server is no problem', status: { state: 'Ready' }, found: [] },
  { rule: 'a failed server is one', status: { state: 'Unhealthy' }, found: [{ code: 'server-failed', remedy }] },
  {
    rule: 'so is a Ready one whose port is no longer allowed',
    status: { state: 'Ready', ...OLD_PORT },
    found: [{ code: 'server-not-allocatable', message: expect.stringContaining(OLD_PORT.message), remedy }],
  },
  {
    rule: 'so is a Ready one whose node no longer has its labels',
    status: { state: 'Ready', reason: 'NodeNotSelected' },
    found: [{ code: 'server-not-allocatable', subject: 'eu/lone', remedy }],
  },
  { rule: 'nobody is told to delete a match', status: { state: 'Allocated', ...OLD_PORT }, found: [] },
  { rule: 'a set replaces its own servers', metadata: IN_A_SET, status: { state: 'Ready', ...OLD_PORT }, found: [] },
])('$rule', ({ metadata, status, found }) => {
  const servers = [{ metadata: { name: 'lone', namespace: 'eu', ...metadata }, status } as GameServer];
  expect(gameProblems({ now: 0, fleets: [], autoscalers: [], servers })).toMatchObject(found);
});
