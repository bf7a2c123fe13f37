import { expect, test } from 'vitest';
import { admitAllocation, formatProblem } from '../../src/resources/index.js';

test("what Agones's Go client sends for an empty request reads as one", () => {
  const fromGo = {
    metadata: { creationTimestamp: null, generateName: 'match-' },
    spec: { multiClusterSetting: { policySelector: {} }, required: {}, scheduling: '', metadata: {} },
    status: { state: '', gameServerName: '', source: '' },
  };
  expect(admitAllocation(fromGo)).toMatchObject({
    value: { spec: { scheduling: 'Packed', required: { gameServerState: 'Ready' } } },
  });
});

const selecting = (selector: object) => ({ selectors: [selector] });

test.each([
  [{ selector: [] }, 'selector is not a known field; did you mean selectors?'],
  [
    { multiClusterSetting: { enabled: true } },
    'multiClusterSetting.enabled is not supported: kube-up has no multi-cluster',
  ],
  [{ scheduling: 'Spread' }, 'scheduling must be one of Packed, Distributed'],
  [selecting({ gameServerState: 'Reserved' }), 'selectors[0].gameServerState must be one of Ready, Allocated'],
  [
    selecting({ matchExpressions: [{ key: 'a', operator: 'In' }] }),
    'selectors[0].matchExpressions[0].values must be given',
  ],
  [
    selecting({ counters: { a: { minCount: 3, maxCount: 2 } } }),
    'selectors[0].counters.a.maxCount must be 0, for no limit',
  ],
  [selecting({ lists: { a: { minAvailable: -1 } } }), 'selectors[0].lists.a.minAvailable must be at least 0'],
  [{ priorities: [{ type: 'Counter', order: '' }] }, 'priorities[0].key is required'],
  [{ counters: { a: { amount: 1 } } }, 'counters.a must have both action and amount'],
  [{ lists: { a: { capacity: 1001 } } }, 'lists.a.capacity must be at most 1000'],
  [{ metadata: { labels: { mode: 'free for all' } } }, 'metadata.labels.mode is not a valid label value'],
])('refuses %j', (spec, problem) => {
  const result = admitAllocation({ spec });
  expect(result.ok || result.problems.map(formatProblem)).toEqual([expect.stringContaining(`spec.${problem}`)]);
});
