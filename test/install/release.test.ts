import { expect, test } from 'vitest';
import { isNewerVersion } from '../../src/install/release.js';

test('versions are in the order of their numbers, with a pre-release before its release', () => {
  const rising = ['0.9.0', '0.10.0-beta.2', '0.10.0-beta.10', '0.10.0', '0.10.1+build.5', '1.0.0'];
  for (const [m, a] of rising.entries()) {
    for (const [n, b] of rising.entries()) expect(isNewerVersion(a, b), `${a} after ${b}`).toBe(m > n);
  }
});
