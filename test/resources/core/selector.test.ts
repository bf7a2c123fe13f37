import fc from 'fast-check';
import { expect, test } from 'vitest';
import { matchesRequirement, matchesSelector } from '../../../src/resources/core/index.js';
import { seeded } from '../../support/properties.js';

const labels = { mode: 'duel', cores: '8', blank: '' };

test.each([
  ['mode', 'In', ['duel', 'team'], true],
  ['absent', 'In', [''], false],
  ['mode', 'NotIn', ['duel'], false],
  ['absent', 'NotIn', ['duel'], true],
  ['blank', 'Exists', [], true],
  ['constructor', 'Exists', [], false],
  ['absent', 'DoesNotExist', [], true],
  ['cores', 'Gt', ['10'], false],
  ['cores', 'Lt', ['10'], true],
  ['blank', 'Lt', ['10'], false],
  ['mode', 'Near', ['duel'], false],
])('%s %s %j is %s', (key, operator, values, matches) => {
  expect(matchesRequirement({ key, operator, values }, labels)).toBe(matches);
});

test('a selector needs all of its parts, and an empty one matches everything', () => {
  const matchExpressions = [{ key: 'cores', operator: 'DoesNotExist' }];
  expect(matchesSelector({})).toBe(true);
  expect(matchesSelector({ matchLabels: { mode: 'duel', blank: '' } }, labels)).toBe(true);
  expect(matchesSelector({ matchLabels: { absent: '' } }, labels)).toBe(false);
  expect(matchesSelector({ matchLabels: { mode: 'duel' }, matchExpressions }, labels)).toBe(false);
});

test('a selector matches the labels that a lookup of each pair says it should', () => {
  const [key, value] = [fc.constantFrom('a', 'b', 'constructor', 'toString'), fc.constantFrom('', 'x', 'y')];
  const labelSets = (maxKeys: number) => fc.dictionary(key, value, { maxKeys });
  const operator = fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist');
  const expressions = fc.array(fc.record({ key, operator, values: fc.array(value, { maxLength: 2 }) }), {
    maxLength: 2,
  });
  const property = fc.property(labelSets(1), expressions, labelSets(4), (matchLabels, matchExpressions, given) => {
    const pairs = Object.entries(given).map(String);
    const holds = matchExpressions.map(({ key, operator, values }) => {
      const wanted = operator.endsWith('In') ? values : ['', 'x', 'y'];
      return wanted.some((one) => pairs.includes(`${key},${one}`)) !== operator.includes('Not');
    });
    const expected =
      !holds.includes(false) && Object.entries(matchLabels).every((pair) => pairs.includes(String(pair)));
    expect(matchesSelector({ matchLabels, matchExpressions }, given)).toBe(expected);
  });
  fc.assert(property, seeded(500));
});
