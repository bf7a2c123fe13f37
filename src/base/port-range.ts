/** Both ends are included. */
export interface PortRange {
  readonly min: number;
  readonly max: number;
}

/** Reads `7000-8000`, or a single port. */
export function tryParsePortRange(text: string): PortRange | undefined {
  const [, low, high = low] = /^\s*(\d{1,5})\s*(?:-\s*(\d{1,5})\s*)?$/.exec(text) ?? [];
  const [min, max] = [Number(low), Number(high)];
  return min >= 1 && min <= max && max <= 65535 ? { min, max } : undefined;
}

export function parsePortRange(text: string): PortRange {
  const range = tryParsePortRange(text);
  if (!range) throw new RangeError(`${JSON.stringify(text)} is not a port range`);
  return range;
}

export const formatPortRange = ({ min, max }: PortRange): string => (min === max ? `${min}` : `${min}-${max}`);

export const portRangesOverlap = (a: PortRange, b: PortRange): boolean => a.min <= b.max && b.min <= a.max;
