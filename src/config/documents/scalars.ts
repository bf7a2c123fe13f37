// What an unquoted word means to kubectl. That is neither YAML 1.1 nor 1.2: it has Go's numbers, and no dates.

export type Scalar = string | number | boolean | null;

const spellings = (words: string): string[] =>
  words.split(' ').flatMap((word) => [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)]);

const NULLS = new Set(['', '~', ...spellings('null')]);
const WORDS = new Map<string, Scalar>([
  ...spellings('y yes true on').map((word) => [word, true] as const),
  ...spellings('n no false off').map((word) => [word, false] as const),
  ...spellings('inf').flatMap((word) => ['.', '+.', '-.'].map((start) => [start + word, Infinity] as const)),
  ...['.nan', '.NaN', '.NAN'].map((word) => [word, NaN] as const),
]);

const WHOLE = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

export const isNull = (word: string): boolean => NULLS.has(word);

export function scalarOf(word: string): Scalar {
  return isNull(word) ? null : (WORDS.get(word) ?? numberOf(word) ?? word);
}

function numberOf(word: string): number | undefined {
  // After a leading point, an underscore must stand between two digits. Elsewhere it may be anywhere.
  if (!/^[-+.\d]/.test(word) || (word.startsWith('.') && /\D_|_\D|_$/.test(word))) return undefined;
  const bare = word.replaceAll('_', '').replace(/^0b([-+])(?=[01]+$)/, '$10b');
  const [, sign, digits] = WHOLE.exec(bare) ?? [];
  if (digits) {
    const size = Number(digits.replace(/^0(?=\d)/, '0o'));
    if (size < 2 ** 64) return sign === '-' ? 0 - size : size;
  }
  // What overflows, as the commit 12e4567 does, stays text.
  return DECIMAL.test(bare) && Number.isFinite(Number(bare)) ? Number(bare) + 0 : undefined;
}
