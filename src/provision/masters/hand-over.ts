// Gives a booting master the cluster's keys, and for a restore its snapshot. templates/boot/etcd.sh is the other end.
import { createHash, type X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import type { Identity } from '../../base/certificates.js';
import { type Clock, MINUTE, SECOND } from '../../base/clock.js';
import { anySignal } from '../../base/signals.js';
import { joinTokenParts } from '../../machines/index.js';

const HANDSHAKE_MS = 3 * SECOND;
const UPLOAD_MS = 30 * MINUTE;

export interface Contents {
  /** By their paths under /etc/kubernetes/pki. */
  readonly keys: Readonly<Record<string, string>>;
  /** Gzipped. */
  readonly snapshot?: Buffer;
}

export interface Receiver {
  readonly host: string;
  readonly port: number;
  /** The token in its user-data. */
  readonly joinToken: string;
}

interface Sender {
  readonly operator: Partial<Identity>;
  readonly clock: Clock;
  readonly signal?: AbortSignal;
}

/** Its name is a hash of its own key and the token's secret, which nobody on the way to it knows. */
function isSignedWith(certificate: X509Certificate | undefined, joinToken: string): boolean {
  if (!certificate) return false;
  const key = certificate.publicKey.export({ type: 'spki', format: 'der' });
  return (
    certificate.subject ===
    `CN=${createHash('sha256').update(key).update(joinTokenParts(joinToken).secret).digest('hex')}`
  );
}

/** Sends these, or with nothing only looks. False unless that very machine is waiting for them, and has taken them. */
export async function handOver(
  receiver: Receiver,
  { operator, clock, signal }: Sender,
  contents?: Contents,
): Promise<boolean> {
  const { host, port, joinToken } = receiver;
  // The certificate is checked below, before anything is sent.
  const socket = connect({ host, port, cert: operator.cert, key: operator.key, rejectUnauthorized: false });
  const over = new AbortController();
  const ended = { signal: anySignal(signal, over.signal) };
  socket.on('error', () => over.abort()).on('close', () => over.abort());
  let cancel = clock.after(HANDSHAKE_MS, () => over.abort());
  try {
    await once(socket, 'secureConnect', ended);
    if (!isSignedWith(socket.getPeerX509Certificate(), joinToken)) return false;
    if (!contents) return true;
    cancel();
    cancel = clock.after(UPLOAD_MS, () => over.abort());
    const body = Buffer.concat([
      Buffer.from(`${JSON.stringify(contents.keys)}\n`),
      contents.snapshot ?? Buffer.alloc(0),
    ]);
    socket.write(`${body.length} ${createHash('sha256').update(body).digest('hex')}\n`);
    socket.write(body);
    await once(socket, 'data', ended);
    return true;
  } catch {
    signal?.throwIfAborted();
    return false;
  } finally {
    cancel();
    socket.destroy();
  }
}
