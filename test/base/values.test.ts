import fc from 'fast-check';
import { BlockList } from 'node:net';
import { describe, expect, test } from 'vitest';
import { cidrHasAddress, cidrsOverlap, formatCidr, parseCidr, podCidrOf, tryParseCidr } from '../../src/base/cidr.js';
import { formatDuration, parseDuration } from '../../src/base/duration.js';
import { foldersFrom } from '../../src/base/folders.js';
import { formatPortRange, tryParsePortRange } from '../../src/base/port-range.js';
import { damaged, jumbleOf, seeded } from '../support/properties.js';

const SEEDED = seeded();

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

  test("a range holds the addresses that Node's own block list does", () => {
    // An address that differs in one bit is as often inside as outside.
    const property = fc.property(fc.ipV4(), fc.nat(32), fc.nat(31), (address, prefix, bit) => {
      const octets = address.split('.').map((octet, n) => Number(octet) ^ (n === bit >> 3 ? 128 >> (bit & 7) : 0));
      const list = new BlockList();
      list.addSubnet(address, prefix);
      expect(cidrHasAddress(parseCidr(`${address}/${prefix}`), octets.join('.'))).toBe(list.check(octets.join('.')));
    });
    fc.assert(property, SEEDED);
  });

  test('a damaged range is read only if it is still four octets and a prefix', () => {
    const isUpTo = (most: number, text?: string) => `${parseInt(text!)}` === text && +text >= 0 && +text <= most;
    const property = fc.property(damaged('192.168.10.0/24', jumbleOf([...'0139./ -x\n'], 3)), (text) => {
      const [address = '', ...prefix] = text.split('/');
      const octets = address.split('.');
      const isWhole = octets.length === 4 && octets.every((octet) => isUpTo(255, octet)) && isUpTo(32, prefix.join());
      expect(tryParseCidr(text) !== undefined).toBe(isWhole);
    });
    fc.assert(property, seeded(500));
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

  const UNITS = Object.entries({
    ns: 1e-6,
    us: 1e-3,
    '\u00b5s': 1e-3,
    '\u03bcs': 1e-3,
    ms: 1,
    s: 1e3,
    m: 6e4,
    h: 36e5,
  });
  const amount = fc.stringMatching(/^(\d{1,4}|\d{1,3}\.\d{0,3}|\.\d{1,3})$/);
  const parts = fc.array(fc.tuple(amount, fc.constantFrom(...UNITS)), { minLength: 1, maxLength: 4 });

  test('any parts that Go writes add up, and anything else among them spoils the whole', () => {
    const property = fc.property(parts, fc.constantFrom(...' -,dx\n'), fc.nat(), (given, stray, at) => {
      const written = given.map(([digits, [unit]]) => digits + unit);
      const ms = given.reduce((total, [digits, [, unitMs]]) => total + parseFloat(digits) * unitMs, 0);
      expect(parseDuration(written.join(''))).toBeCloseTo(ms, 3);
      expect(parseDuration(written.toSpliced(at % (written.length + 1), 0, stray).join(''))).toBeUndefined();
    });
    fc.assert(property, SEEDED);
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

  test('whatever is read as a range is the numbers that were written, and they are ports', () => {
    const property = fc.property(jumbleOf(['0', '7', '80', '65535', '65536', '-', '-', ' ', 'e', '.'], 5), (text) => {
      const numbers = text.split('-').map((part) => (/^\d{1,5}$/.test(part.trim()) ? Number(part) : NaN));
      const [min = NaN, max = min] = numbers;
      const isRange = numbers.length <= 2 && min > 0 && min <= max && max < 2 ** 16;
      expect(tryParsePortRange(text)).toEqual(isRange ? { min, max } : undefined);
    });
    fc.assert(property, seeded(500));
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
