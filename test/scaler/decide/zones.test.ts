import { expect, test } from 'vitest';
import { ZONE_LABEL } from '../../../src/machines/index.js';
import { inZones, NOW } from '../../machines/seen.js';
import { bothTypes, type Case, check, decisionOf, fleet } from './cases.js';

const given = { zones: ['ra', 'rb', 'rc'] };
const only = (zone: string) => ({ nodeSelector: { [ZONE_LABEL]: zone } });
test.each<Case>([
  {
    rule: 'new minions even out the group, in one launch for each zone',
    things: [fleet(60)],
    have: inZones('aa'),
    given,
    expected: '2 c6i.large in rb, 2 c6i.large in rc',
  },
  {
    rule: 'over the zones that sell the best type',
    things: [fleet(40)],
    given: { ...given, ...bothTypes },
    sold: { ra: ['c6i.4xlarge'] },
    expected: '2 c6i.large in rb, 2 c6i.large in rc',
  },
  {
    rule: 'a fleet gets the zone that it selects',
    things: [fleet(20, only('rc'))],
    have: inZones('a'),
    given: { ...given, minMinions: 1 },
    expected: '2 c6i.large in rc',
  },
  {
    rule: 'where a booting minion is room',
    things: [fleet(10, only('rc'))],
    have: [{ id: 'c', zone: 'rc', lacks: 'node', launchedAt: NOW }],
    given,
    expected: '',
  },
  { rule: 'or has no home', things: [fleet(1, only('rd'))], given, expected: 'fits-no-group' },
  {
    rule: 'scaling in takes from the fullest',
    things: [],
    have: inZones('abbccc'),
    given: { ...given, minMinions: 3 },
    expected: 'drain c3 idle, drain b1 idle, drain c4 idle',
  },
  {
    rule: 'a silent zone, however small, is replaced elsewhere and holds the brake',
    things: [fleet(70)],
    have: inZones('aaabbbC'),
    given,
    expected: '1 c6i.large in ra, nodes-silent',
  },
  {
    rule: 'a minion that boots there is no room',
    things: [fleet(30)],
    have: [...inZones('abC'), { id: 'new', zone: 'rc', lacks: 'node', launchedAt: NOW }],
    given,
    expected: '1 c6i.large in ra, nodes-silent',
  },
  {
    rule: 'a zone is not silent while one node there is heard',
    things: [fleet(60)],
    have: inZones('aabbcC'),
    given,
    expected: '1 c6i.large in rc',
  },
])('$rule', check);

test('a fleet that selects a silent zone is told so', () => {
  expect(decisionOf({ things: [fleet(1, only('rc'))], have: inZones('aC'), given }).messages).toEqual([
    expect.stringContaining('Every node in rc is silent'),
    expect.stringContaining('could take it only in rc, where every node is silent'),
  ]);
});
