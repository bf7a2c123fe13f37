import { randomInt } from 'node:crypto';
import { HOUR } from '../../base/clock.js';

/** A token expires by itself after this long, in case the command that made it never gets to delete it. */
export const JOIN_TOKEN_LIFETIME_MS = HOUR;

const ALPHABET = 'abcdefghijklmnopqrstuvwxyz0123456789';

const randomText = (length: number): string =>
  Array.from({ length }, () => ALPHABET.charAt(randomInt(ALPHABET.length))).join('');

/** A bootstrap token in kubeadm's form: a public id, a dot and a secret. */
export const newJoinToken = (): string => `${randomText(6)}.${randomText(16)}`;

export function joinTokenParts(token: string): { id: string; secret: string } {
  const [id = '', secret = ''] = token.split('.');
  return { id, secret };
}
