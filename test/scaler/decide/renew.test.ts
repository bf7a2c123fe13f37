import { test } from 'vitest';
import { BOOT_VERSIONS, inputsTag } from '../../../src/machines/index.js';
import { minion, NOW, settingsWith, type Sketch } from '../../machines/seen.js';
import { asking, bothTypes, type Case, check, pods } from './cases.js';

const settings = settingsWith();
const tag = inputsTag({ settings, versions: BOOT_VERSIONS }, settings.groups[0], {
  type: 'c6i.large',
  image: { id: 'ami-1' },
});
const current = (id: string): Sketch => ({ id, tags: { ...minion({ id }).tags, ...tag } });
const standIn = (id: string): Sketch => ({ ...current(id), launchedAt: NOW, clientToken: `${NOW}.${id}` });
const proven = (id: string): Sketch => ({ ...standIn(id), annotations: { 'kube-up.dev/hosted-game': 'now' } });
const podsOn = (nodeName: string, count: number, owner = 'ReplicaSet', spec = {}) =>
  pods(count, owner, { nodeName, ...asking({ cpu: '500m' }), ...spec }, '');
const a = { nodes: ['a'] };
const old = [{ id: 'a' }];
const big = { ...current('a'), type: 'c6i.4xlarge' };

test.each<Case>([
  { rule: 'launches first', things: [podsOn('a', 3)], have: old, renewal: a, expected: '1 c6i.large' },
  {
    rule: 'waits for the stand-in to host a game, and does not take it for surplus',
    things: [podsOn('a', 3)],
    have: [...old, standIn('b')],
    renewal: a,
    expected: '',
  },
  {
    rule: 'drains once it has',
    things: [podsOn('a', 3)],
    have: [...old, proven('b')],
    renewal: a,
    expected: 'drain a outdated',
  },
  {
    rule: 'launches two if one is too small',
    things: [podsOn('a', 4)],
    have: [big],
    renewal: a,
    expected: '2 c6i.large',
  },
  {
    rule: 'keeps the first of those while the second boots',
    things: [podsOn('a', 5)],
    have: [big, proven('b'), { ...standIn('c'), lacks: 'node' }],
    renewal: a,
    expected: '',
  },
  {
    rule: 'launches neither if the max could not keep both',
    things: [podsOn('a', 4)],
    have: [big],
    given: { maxMinions: 1 },
    renewal: a,
    expected: 'renewal-stalled',
  },
  {
    rule: 'reports no stall while the last one only has to stop',
    things: [podsOn('a', 3)],
    have: [...old, { id: 'c', draining: 'outdated' }],
    given: { maxMinions: 1 },
    renewal: a,
    expected: '',
  },
  {
    rule: 'prefers a later type that holds it all',
    things: [podsOn('a', 4)],
    have: [big],
    given: bothTypes,
    renewal: a,
    expected: '1 c6i.4xlarge',
  },
  {
    rule: 'keeps a minion whose pods fit no new one',
    things: [podsOn('a', 1, 'ReplicaSet', { nodeSelector: { 'kubernetes.io/hostname': 'a' } })],
    have: old,
    renewal: a,
    expected: 'renewal-stalled',
  },
  {
    rule: 'goes to another zone if its own does not sell the type',
    things: [podsOn('a', 3)],
    have: [{ id: 'a', zone: 'rb' }],
    given: { zones: ['ra', 'rb'] },
    sold: { rb: [] },
    renewal: a,
    expected: '1 c6i.large in ra',
  },
  {
    rule: 'for replace, a job keeps no minion',
    things: [podsOn('a', 1, 'Job')],
    have: old,
    renewal: a,
    expected: '1 c6i.large',
  },
  { rule: 'for age, it does', things: [podsOn('a', 1, 'Job')], have: old, given: { maxAge: '1d' }, expected: '' },
  {
    rule: 'for age, any other goes',
    things: [podsOn('a', 1)],
    have: old,
    given: { maxAge: '1d' },
    expected: '1 c6i.large',
  },
  { rule: 'none is renewed for being outdated alone', things: [podsOn('a', 1)], have: old, expected: '' },
  {
    rule: 'among equals, scale-in takes the outdated before the newest',
    things: [],
    have: [...old, standIn('b')],
    given: { minMinions: 1 },
    expected: 'drain a idle',
  },
  {
    rule: 'but not before one that holds less',
    things: [podsOn('a', 1)],
    have: [...old, standIn('b')],
    expected: 'drain b idle',
  },
])('$rule', check);
