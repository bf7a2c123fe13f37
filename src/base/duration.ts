import { HOUR, MINUTE, SECOND } from './clock.js';

const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  // The micro sign, and the Greek letter that looks the same.
  '\u00b5s': 1e-3,
  '\u03bcs': 1e-3,
  ms: 1,
  s: SECOND,
  m: MINUTE,
  h: HOUR,
};
const PART = /(\d+(?:\.\d*)?|\.\d+)([num\u00b5\u03bc]?s|m|h)/gy;

/** Reads a duration as Kubernetes writes them, such as `90s` or `2h45m`, into milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  let total = 0;
  let read = 0;
  for (const [part, amount, unit = ''] of text.matchAll(PART)) {
    total += Number(amount) * (UNIT_MS[unit] ?? NaN);
    read += part.length;
  }
  return read > 0 && read === text.length && Number.isFinite(total) ? total : undefined;
}

/** Writes milliseconds for people, to the second: `45s`, `2h45m`. */
export function formatDuration(ms: number): string {
  if (ms > 0 && ms < SECOND) return `${Math.ceil(ms)}ms`;
  const seconds = Math.max(0, Math.round(ms / SECOND));
  const parts = [
    [Math.floor(seconds / 3600), 'h'],
    [Math.floor(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ] as const;
  return parts.map(([amount, unit]) => (amount ? `${amount}${unit}` : '')).join('') || '0s';
}
