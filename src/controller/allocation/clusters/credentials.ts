import { createSecureContext, type SecureContext } from 'node:tls';
import { SECOND } from '../../../base/clock.js';
import { messageOf } from '../../../base/errors.js';
import { secretReaderCommand } from '../../../install/allocator-clients.js';
import { isForbidden, isNotFound, keyOf, type KubeApi, type Ref } from '../../../kube/index.js';
import { Secret, tlsFilesIn } from '../../../resources/core/index.js';

export type Credentials =
  { readonly tls: SecureContext; readonly fault?: never } | { readonly tls?: never; readonly fault: string };

const READ_MS = 5 * SECOND;

/** What a policy's Secret gives, or what to do about it. Throws only if the API server could not say. */
export async function readCredentials(api: KubeApi, ref: Ref, serverCa: string | undefined): Promise<Credentials> {
  const subject = `the Secret ${keyOf(ref)}`;
  let secret: Secret;
  try {
    secret = await api.get(Secret, ref, { timeoutMs: READ_MS });
  } catch (error) {
    if (isNotFound(error)) return { fault: `${subject} does not exist. Create it, with tls.crt, tls.key and ca.crt` };
    if (!isForbidden(error)) throw error;
    return { fault: `the controller may not read ${subject}. Allow it with: ${secretReaderCommand(ref)}` };
  }
  const { cert, key, ca } = tlsFilesIn(secret);
  if (!cert || !key) return { fault: `${subject} must have both tls.crt and tls.key` };
  const authorities = [Buffer.from(serverCa ?? '', 'base64').toString(), ca].filter(Boolean);
  try {
    return { tls: createSecureContext({ cert, key, ca: authorities.length > 0 ? authorities : undefined }) };
  } catch (error) {
    return { fault: `${subject} must hold a certificate and its key, as PEM: ${messageOf(error)}` };
  }
}
