import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isNewerVersion } from '../../src/install/release.js';
import { seeded } from '../support/properties.js';

test('versions are in the order of their numbers, with a pre-release before its release', () => {
  const rising = ['0.9.0', '0.10.0-beta.2', '0.10.0-beta.10', '0.10.0', '0.10.1+build.5', '1.0.0'];
  for (const [m, a] of rising.entries()) {
    for (const [n, b] of rising.entries()) expect(isNewerVersion(a, b), `${a} after ${b}`).toBe(m > n);
  }
});

test('any two versions compare as their parts do, from the left, whatever their builds', () => {
  const STAGES = ['alpha', 'beta', 'rc', undefined];
  const number = fc.constantFrom(0, 1, 9, 10);
  const version = fc.tuple(fc.nat(1), fc.constantFrom(9, 10), number, fc.nat(3), number, fc.constantFrom('', '+a-1'));
  const versions = version.map(([major, minor, patch, stage, n, build]) => ({
    text: `${major}.${minor}.${patch}${STAGES[stage] ? `-${STAGES[stage]}.${n}` : ''}${build}`,
    rank: [major, minor, patch, stage, STAGES[stage] ? n : 0].reduce((total, part) => total * 100 + part),
  }));
  const property = fc.property(versions, versions, (a, b) => {
    expect(isNewerVersion(a.text, b.text)).toBe(a.rank > b.rank);
  });
  fc.assert(property, seeded(500));
});
