const QUANTITY = /^([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d+)|([KMGTPE])i|([numkMGTPE]))?$/;

/** Reads an amount such as `100m` or `64Mi`. NaN if it is none. */
export function parseQuantity(amount: string | number): number {
  if (typeof amount === 'number') return amount;
  const [, digits, exponent, binary, decimal = ' '] = QUANTITY.exec(amount) ?? [];
  if (binary) return Number(digits) * 1024 ** ' KMGTPE'.indexOf(binary);
  // Read as one number, since a product would be rounded twice and 100m must equal 0.1.
  return Number(`${digits}e${exponent ?? 3 * ('num kMGTPE'.indexOf(decimal) - 3)}`);
}
