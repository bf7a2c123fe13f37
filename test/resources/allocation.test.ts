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

test('a policy selector is not checked unless it is used', () => {
  expect(admitAllocation({ spec: { multiClusterSetting: { policySelector: 'any' } } }).ok).toBe(true);
});

const selecting = (selector: object) => ({ selectors: [selector] });

test('a label whose value was left blank, as by an unset variable, does not widen its selector', () => {
  const specWith = (value: string | null) => ({
    ...selecting({ matchLabels: { 'agones.dev/fleet': value } }),
    multiClusterSetting: { enabled: true, policySelector: { matchLabels: { region: value } } },
  });
  expect(admitAllocation({ spec: specWith(null) })).toMatchObject({ value: { spec: specWith('') } });
});

test('the largest 64-bit integer, which clients give for no limit, is taken as the largest that is exact', () => {
  const counters = JSON.parse('{"rooms": {"maxAvailable": 9223372036854775807}}') as object;
  expect(admitAllocation({ spec: selecting({ counters }) })).toMatchObject({
    value: { spec: selecting({ counters: { rooms: { maxAvailable: Number.MAX_SAFE_INTEGER } } }) },
  });
});

test.each([
  [{ selector: [] }, 'selector is not a known field; did you mean selectors?'],
  [
    { multiClusterSetting: { enabled: true, policySelector: { matchLabel: {} } } },
    'multiClusterSetting.policySelector.matchLabel is not a known field',
  ],
  [
    { multiClusterSetting: { enabled: true }, required: { matchExpressions: [{ key: 'a', operator: 'Exists' }] } },
    'required.matchExpressions cannot be sent to another cluster',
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
  [selecting({ lists: { a: { minAvailable: 0.5 } } }), 'selectors[0].lists.a.minAvailable must be a whole number'],
  [{ priorities: [{ type: 'Counter', order: '' }] }, 'priorities[0].key is required'],
  [{ counters: { a: { amount: 1 } } }, 'counters.a must have both action and amount'],
  [{ lists: { a: { capacity: 1001 } } }, 'lists.a.capacity must be at most 1000'],
  [{ metadata: { labels: { mode: 'free for all' } } }, 'metadata.labels.mode is not a valid label value'],
])('refuses %j', (spec, problem) => {
  const result = admitAllocation({ spec });
  expect(result.ok || result.problems.map(formatProblem)).toEqual([expect.stringContaining(`spec.${problem}`)]);
});

test("an allocation cannot set our labels or annotations, but may set the SDK's, its id, and the fleet that it selects", () => {
  const refused = (metadata: object, selectors: object[] = []) => {
    const result = admitAllocation({ spec: { metadata, selectors } });
    return result.ok ? [] : result.problems.map(({ path }) => path.at(-1));
  };
  const labels = { 'agones.dev/fleet': 'other', 'agones.dev/gameserverset': 'other' };
  const annotations = { 'kube-up.dev/served-requests': 'x', 'kube-up.dev/retire': 'x', 'agones.dev/dev-address': 'x' };
  expect(refused({ labels, annotations })).toEqual(Object.keys({ ...labels, ...annotations }));
  expect(refused({ labels: { 'agones.dev/sdk-open': 'no' }, annotations: { 'kube-up.dev/request-id': 'a' } })).toEqual(
    [],
  );
  expect(refused({ labels }, [{ matchLabels: labels }])).toEqual([]);
  expect(refused({ labels }, [{ matchLabels: labels }, {}])).toEqual(Object.keys(labels));
});
