import { describe, expect, test } from 'vitest';
import { UsageError } from '../../src/base/errors.js';
import { resolveSettings } from '../../src/config/index.js';
import { headcount } from '../../src/machines/index.js';
import { chooseDepartures, instanceNamed } from '../../src/provision/minions/departures.js';
import { checkAmounts, grownSize } from '../../src/provision/minions/sizes.js';
import { minion, seen, type Sketch } from '../machines/seen.js';

const ids = (instances: readonly { id: string }[]) => instances.map(({ id }) => id).join('');
const [a, b, c] = [{ id: 'a' }, { id: 'b' }, { id: 'c' }];
const draining = (sketch: Sketch) => ({ ...sketch, draining: true as const });

describe('grow', () => {
  const growing = (count?: number) => ({ command: 'grow' as const, group: 'default', count });
  const shrinking = { command: 'shrink' as const, group: 'default' };
  test.each([
    { rule: 'adds one', size: 2, staying: 2, ask: {}, becomes: 3 },
    { rule: 'also makes up for a dead minion', size: 3, staying: 2, ask: { count: 2 }, becomes: 5 },
    { rule: 'finishes the same grow', size: 7, staying: 4, unfinished: growing(5), ask: { count: 5 }, becomes: 7 },
    {
      rule: 'counts another grow from what there is',
      size: 7,
      staying: 4,
      unfinished: growing(5),
      ask: {},
      becomes: 5,
    },
    { rule: 'undoes a shrink', size: 1, staying: 1, unfinished: shrinking, ask: {}, becomes: 2 },
    { rule: 'takes --to as it is', size: 7, staying: 4, unfinished: growing(), ask: { to: 4 }, becomes: 4 },
  ])('$rule', ({ size, staying, unfinished, ask, becomes }) => {
    expect(grownSize({ size, staying, unfinished }, ask).size).toBe(becomes);
  });

  test.each([{ count: 0 }, { count: 1.5 }, { to: -1 }, { to: NaN }, { count: 1, to: 2 }, { to: 1, nodes: ['a'] }])(
    '%o is refused',
    (amount) => expect(() => checkAmounts(amount)).toThrow(UsageError),
  );
});

describe('shrink', () => {
  const resize = { command: 'shrink' as const, group: 'default' };
  test.each([
    {
      rule: 'takes the fewest matches',
      have: [
        { ...a, matches: 2 },
        { ...b, matches: 1 },
        { ...c, matches: 3 },
      ],
      leaving: 'b',
    },
    { rule: 'then one that does not work', have: [a, { ...b, notReady: true }, { ...c, launchedAt: 9 }], leaving: 'b' },
    { rule: 'but not for its matches', have: [{ ...a, notReady: true, matches: 1 }, b, c], leaving: 'b' },
    { rule: 'then the newest', have: [a, b, { ...c, launchedAt: 9 }], leaving: 'c' },
    {
      rule: 'but first one that AWS is taking anyway',
      have: [a, b, { ...c, matches: 2, annotations: { 'kube-up.dev/spot-interruption': 'soon' } }],
      leaving: 'c',
    },
    {
      rule: 'leaves one that was replaced to up',
      have: [a, b, { ...c, draining: 'broken' }],
      size: 2,
      leaving: 'a',
      becomes: 1,
    },
    {
      rule: 'unless a number in all is asked for',
      have: [a, b, { ...c, draining: 'broken' }],
      size: 2,
      ask: { to: 2 },
      leaving: 'c',
    },
    { rule: 'counts from the living', have: [a, b], size: 3, leaving: 'a', becomes: 1 },
    {
      rule: 'finishes a removal and starts no other',
      have: [a, b, draining({ ...c, matches: 5 })],
      size: 2,
      leaving: 'c',
    },
    { rule: 'finishes it when another minion has died', have: [a, draining(c)], size: 2, leaving: 'c' },
    { rule: 'finishes one that was killed before its cordon', have: [a, b, c], size: 2, resize, leaving: 'a' },
    { rule: 'finishes one that was killed after terminating', have: [a, b], size: 2, resize, leaving: '' },
    { rule: 'goes further with --to', have: [a, b, draining(c)], size: 2, ask: { to: 1 }, leaving: 'ca', becomes: 1 },
    {
      rule: 'spares what --to keeps',
      have: [a, draining(b), draining(c)],
      size: 1,
      ask: { to: 2 },
      leaving: 'b',
      spared: 'c',
    },
    {
      rule: 'takes only the named one',
      have: [a, b, draining(c)],
      size: 2,
      ask: { nodes: ['a', 'a'] },
      leaving: 'a',
      becomes: 1,
    },
    { rule: 'counts a named one once', have: [a, b, draining(c)], size: 2, ask: { nodes: ['c'] }, leaving: 'c' },
    { rule: 'leaves other groups alone', have: [{ ...a, group: 'x' }, b, c], size: 2, leaving: 'b', becomes: 1 },
  ])('$rule', ({ have, size = 3, resize, ask = {}, leaving, spared = '', becomes = 2 }) => {
    const cluster = seen(...have);
    const chosen = chooseDepartures(cluster, { settings: resolveSettings({ minions: size }), resize }, ask);
    const wanted = { settings: chosen.settings, leaving: new Set(chosen.leaving.map(({ id }) => id)) };
    const { takeBack } = headcount(cluster, wanted, chosen.settings.groups[0]!);
    expect([ids(chosen.leaving), ids(takeBack), chosen.settings.groups[0]!.size]).toEqual([leaving, spared, becomes]);
  });

  test('a node is named by any unique start of its id', () => {
    const instances = [
      { id: 'i-0ab1' },
      { id: 'i-0ab2' },
      { id: 'i-0c1' },
      { id: 'i-0c2', state: 'terminated' as const },
    ].map(minion);
    expect(['i-0ab1', '0ab2', '0c', 'i-0c2'].map((prefix) => instanceNamed(instances, prefix).id)).toEqual(
      instances.map(({ id }) => id),
    );
    expect(() => instanceNamed(instances, '0ab')).toThrow(/fits 2 nodes/);
    expect(() => instanceNamed(instances.slice(0, 1), '')).toThrow(/has no node/);
  });
});
