import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseQuantity } from '../../src/resources/quantity.js';
import { seeded } from '../support/properties.js';

test.each([
  ['100m', 0.1],
  ['1.5Gi', 1.5 * 2 ** 30],
  ['2k', 2000],
  ['1e3', 1000],
  ['1E', 1e18],
  ['1K', NaN],
  ['', NaN],
])('the amount %j is %d', (text, amount) => {
  expect(parseQuantity(text)).toBe(amount);
});

test('an amount is the same number in every unit that can spell it', () => {
  const property = fc.property(fc.nat(8000), fc.integer({ min: 1, max: 4 }), (digits, power) => {
    const [binary, decimal] = [1024n, 1000n].map((base) => Number(BigInt(digits) * base ** BigInt(power)));
    expect(parseQuantity(`${digits}${' KMGT'[power]}i`)).toBe(binary);
    expect(parseQuantity(`${digits}${' kMGT'[power]}`)).toBe(decimal);
    expect(parseQuantity(`${digits}e${3 * power}`)).toBe(decimal);
    expect(parseQuantity(`${digits}m`)).toBe(digits / 1000);
  });
  fc.assert(property, seeded());
});
