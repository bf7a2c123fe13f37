import { expect, test } from 'vitest';
import { conditionsOf, readinessOf } from '../../../src/controller/fleets/conditions.js';
import type { Fleet } from '../../../src/resources/index.js';
import { headcount } from '../../support/servers.js';

const trouble = { reason: 'NoFreePort', message: 'No port.' };

test.each([
  { rule: 'a fleet with no set yet is scaling', current: undefined, is: [false, true, 'Scaling'] },
  {
    rule: 'Ready servers and matches both count as up',
    current: { ready: 2, allocated: 1, reserved: 1 },
    is: [true, true, 'Complete'],
  },
  { rule: 'more matches than replicas is settled', current: { allocated: 6 }, is: [true, true, 'Complete'] },
  { rule: 'a surplus is not', current: { ready: 5 }, is: [false, true, 'Scaling'] },
  { rule: 'servers that are ending do not count', current: { ready: 4, ending: 3 }, is: [true, true, 'Complete'] },
  {
    rule: 'an idle old server means a rollout',
    current: { ready: 4 },
    old: [{ ready: 1 }],
    is: [false, true, 'RollingOut'],
  },
  {
    rule: 'old matches do not hold a rollout open',
    current: { ready: 1 },
    old: [{ allocated: 3 }],
    is: [true, true, 'Complete'],
  },
  {
    rule: 'unless they leave no place for the new version',
    current: {},
    old: [{ allocated: 4 }],
    is: [false, false, 'WaitingForMatches'],
  },
  { rule: 'trouble is named', current: { ready: 3, cramped: 1 }, trouble, is: [false, false, 'NoFreePort'] },
  { rule: 'trouble that is over is not', current: { ready: 4 }, trouble, is: [true, true, 'Complete'] },
])('$rule', ({ current, old = [], trouble, is }) => {
  const readiness = readinessOf({
    wanted: 4,
    current: current && headcount(current),
    old: old.map(headcount),
    trouble,
  });
  expect([readiness.ready, readiness.progressing, readiness.reason]).toEqual(is);
});

test('a condition keeps its time until it flips', () => {
  const conditions = ['Ready', 'Progressing'].map((type) => ({ type, status: 'True', lastTransitionTime: 'then' }));
  const fleet = { metadata: { generation: 3 }, status: { conditions } } as Fleet;
  expect(conditionsOf(fleet, { ready: false, progressing: true, ...trouble }, 0)).toMatchObject([
    { type: 'Ready', status: 'False', lastTransitionTime: '1970-01-01T00:00:00Z', observedGeneration: 3 },
    { type: 'Progressing', status: 'True', lastTransitionTime: 'then' },
  ]);
});
