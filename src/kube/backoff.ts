export interface Backoff {
  readonly firstMs: number;
  readonly longestMs: number;
}

/** The delay after the given number of failures in a row: it doubles with each. */
export const delayAfter = (failures: number, { firstMs, longestMs }: Backoff): number =>
  Math.min(longestMs, firstMs * 2 ** (failures - 1));
