// Each run has a secret of its own, so one that leaks is of no use once that run has ended.
import { createHash, createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { join } from 'node:path';
import { readIfPresent, replaceFile } from '../base/files.js';
import { packageVersion } from '../base/package-files.js';
import { secretSubject } from './protocol.js';

export interface Secrets {
  /** Names this run, and is told to anybody. */
  readonly run: string;
  readonly secret: string;
  /** The same in every run of this user and release. It makes `secret` from the port and `run`. */
  readonly resumeKey: string;
}

const random = (): string => randomBytes(32).toString('hex');
const hmac = (key: string, text: string): string => createHmac('sha256', key).update(text).digest('hex');

/** Another release gets another key, since a page that is open would not understand it. */
export async function resumeKeyIn(folder: string): Promise<string> {
  const path = join(folder, 'ui-key');
  let stored = await readIfPresent(path);
  if (!stored || !/^[0-9a-f]{64}$/.test(stored)) await replaceFile(path, (stored = random()));
  return hmac(stored, packageVersion());
}

export function newSecrets(resumeKey: string, port: number): Secrets {
  const run = random();
  return { run, resumeKey, secret: hmac(resumeKey, secretSubject(port, run)) };
}

export function isSecret({ secret }: Secrets, offered: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(digest(secret), digest(offered));
}
