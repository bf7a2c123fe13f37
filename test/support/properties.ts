import fc from 'fast-check';
import { expect } from 'vitest';
import { UsageError } from '../../src/base/errors.js';

/** The same cases in every run. `PROPERTY_SEED` tries others, and `PROPERTY_RUNS` more of them. */
export const seeded = (numRuns = 100) => ({
  seed: Number(process.env.PROPERTY_SEED ?? 1),
  numRuns: Number(process.env.PROPERTY_RUNS ?? numRuns),
});

/** Text made of a format's own pieces, which gets much further into a parser than random characters do. */
export const jumbleOf = (pieces: readonly string[], maxLength = 12) =>
  fc.string({ unit: fc.constantFrom(...pieces), maxLength, size: 'max' });

/** The text with one stretch taken out, and perhaps something else put there. */
export const damaged = (text: string, insertions: fc.Arbitrary<string> = fc.string({ maxLength: 3 })) =>
  fc
    .tuple(fc.noBias(fc.nat(text.length)), fc.nat(8), insertions)
    .map(([at, length, inserted]) => text.slice(0, at) + inserted + text.slice(at + length));

/** What `read` gives, or nothing if it refuses in the one way that it may: as bad input, with a line of the file. */
export function readOrRefuse<T>(file: string, read: () => T) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    expect(error.message).toMatch(new RegExp(`^${file}:[1-9]\\d*: \\S`));
    return undefined;
  }
}
