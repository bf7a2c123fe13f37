import assert from 'node:assert';
import { formatDuration } from '../../src/base/duration.js';

const start = Date.now();

/** Prints what was seen, and ends the trial unless it is what was expected. */
export function report(subject: string, seen: string, expected: RegExp): void {
  console.log(`[${formatDuration(Date.now() - start)}] ${subject}: ${seen.trim().replaceAll('\n', '; ')}`);
  assert.match(seen, expected, `${subject}: expected ${expected}`);
}

/** A script that sends one datagram and prints the answer. */
export const playScript = (address: string, port: number | string): string =>
  `exec 3<>/dev/udp/${address}/${port} && echo hello >&3 && timeout 10 dd bs=1k count=1 status=none <&3`;
