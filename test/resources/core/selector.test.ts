import { expect, test } from 'vitest';
import { matchesRequirement, matchesSelector } from '../../../src/resources/core/index.js';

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
