// A cookie would also go to every other port of this machine. Local storage is for this port alone.
import { secretSubject } from '../protocol.js';

const STORED = 'kube-up secret';

/** Never stored: another user's page may be served from this port once we have gone. */
let resumeKey: string | undefined;

/** Stored only once it has been taken, so that an old link does not lock the browser out. */
let fromLink: string | undefined;

export const hasSecretInLink = (): boolean => new URLSearchParams(location.hash.slice(1)).has('secret');

/** Leaves an address that is safe to share. */
export function takeSecretFromLink(): void {
  const parts = new URLSearchParams(location.hash.slice(1));
  const secret = parts.get('secret');
  if (secret === null) return;
  fromLink = secret;
  parts.delete('secret');
  history.replaceState(null, '', parts.size > 0 ? `#${parts}` : '/');
}

/** Once we have a key, only a server that has the same is believed. */
export function accept(welcome: { secret: string; resumeKey: string }): boolean {
  if (resumeKey !== undefined && welcome.resumeKey !== resumeKey) return false;
  localStorage.setItem(STORED, welcome.secret);
  resumeKey = welcome.resumeKey;
  return true;
}

/** The secrets that this run of the server may take. */
export async function secretsFor(run: string): Promise<string[]> {
  const resumed = resumeKey && (await hmac(resumeKey, secretSubject(location.port, run)));
  return [fromLink, localStorage.getItem(STORED), resumed].flatMap((secret) => secret || []);
}

async function hmac(key: string, text: string): Promise<string> {
  const encoder = new TextEncoder();
  const algorithm = { name: 'HMAC', hash: 'SHA-256' };
  const signer = await crypto.subtle.importKey('raw', encoder.encode(key), algorithm, false, ['sign']);
  const bytes = new Uint8Array(await crypto.subtle.sign('HMAC', signer, encoder.encode(text)));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
}
