import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { cidrsOverlap, formatCidr, parseCidr, podCidrOf, tryParseCidr } from '../../src/base/cidr.js';
import { formatDuration, parseDuration } from '../../src/base/duration.js';
import { foldersFrom } from '../../src/base/folders.js';
import { formatPortRange, tryParsePortRange } from '../../src/base/port-range.js';

const SEEDED = { seed: 1 };

describe('address ranges', () => {
  test('what is written reads back, with its host bits cleared', () => {
    fc.assert(
      fc.property(fc.ipV4(), fc.integer({ min: 0, max: 32 }), (address, prefix) => {
        const cidr = parseCidr(`${address}/${prefix}`);
        expect(parseCidr(formatCidr(cidr))).toEqual(cidr);
        expect(cidrsOverlap(cidr, parseCidr(`${address}/32`))).toBe(true);
      }),
      SEEDED,
    );
  });

  test.each(['', '10.0.0.0', '10.0.0.0/33', '10.0.0/8', '010.0.0.0/8', '10.0.0.256/24', '10.0.0.0/08', '::/0'])(
    '"%s" is not one',
    (text) => expect(tryParseCidr(text)).toBeUndefined(),
  );

  test('host n of the node range owns the n-th /24 of the pod range', () => {
    const ranges = { nodeCidr: '10.0.0.0/21', podCidr: '10.8.0.0/13' };
    expect(podCidrOf('10.0.0.4', ranges)).toBe('10.8.4.0/24');
    expect(podCidrOf('10.0.7.254', ranges)).toBe('10.15.254.0/24');
    expect(() => podCidrOf('10.0.8.1', ranges)).toThrow('no pod range');
  });
});

describe('durations', () => {
  test('whole seconds read back', () => {
    fc.assert(
      fc.property(fc.nat(1e7), (seconds) => {
        expect(parseDuration(formatDuration(seconds * 1000))).toBe(seconds * 1000);
      }),
      SEEDED,
    );
  });

  test.each([
    ['2h45m', 9_900_000],
    ['1.5s', 1500],
    ['500ms', 500],
    ['0', 0],
    ['30', undefined],
    ['-1s', undefined],
    ['1h 5m', undefined],
    ['', undefined],
  ])('"%s" is %s ms', (text, ms) => expect(parseDuration(text)).toBe(ms));
});

describe('port ranges', () => {
  test('two ports read back only when they are in order', () => {
    const port = fc.integer({ min: 1, max: 65535 });
    fc.assert(
      fc.property(port, port, (min, max) => {
        expect(tryParsePortRange(formatPortRange({ min, max }))).toEqual(min <= max ? { min, max } : undefined);
      }),
      SEEDED,
    );
  });

  test.each(['', '0-10', '1-65536', '7000-', '1-2-3', '7e3'])('"%s" is not one', (text) =>
    expect(tryParsePortRange(text)).toBeUndefined(),
  );
});

test.each([
  { env: { HOME: '/h' }, state: '/h/.local/state/kube-up', cache: '/h/.cache/kube-up' },
  { env: { HOME: '/h', XDG_STATE_HOME: '/s', XDG_CACHE_HOME: 'c' }, state: '/s/kube-up', cache: '/h/.cache/kube-up' },
  { env: { KUBE_UP_HOME: '/k', XDG_STATE_HOME: '/s' }, state: '/k', cache: '/k/cache' },
  { env: { KUBE_UP_HOME: '/k', KUBE_UP_CACHE: '/c' }, state: '/k', cache: '/c' },
])('folders under $env', ({ env, state, cache }) => {
  expect(foldersFrom(env)).toEqual({ state, cache });
});
