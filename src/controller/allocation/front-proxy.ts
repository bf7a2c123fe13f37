// The API server has authenticated and authorized whoever it passes on to us. So all rests on knowing that it is the caller.
import { X509Certificate } from 'node:crypto';
import type { TLSSocket } from 'node:tls';
import type { Clock } from '../../base/clock.js';
import type { ConfigMap } from '../../resources/core/index.js';
import type { Incoming } from '../context.js';

/** Where the API server publishes how it will identify itself to aggregated APIs. */
export const FRONT_PROXY_SETTINGS = { namespace: 'kube-system', name: 'extension-apiserver-authentication' } as const;

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

function isFrontProxy(peer: X509Certificate | undefined, { data = {} }: ConfigMap, now: number): boolean {
  if (!peer || now < Date.parse(peer.validFrom) || now > Date.parse(peer.validTo)) return false;
  const allowedNames = (JSON.parse(data['requestheader-allowed-names'] ?? '[]') as string[] | null) ?? [];
  const subject = peer.subject?.split('\n') ?? [];
  if (allowedNames.length > 0 && !allowedNames.some((name) => subject.includes(`CN=${name}`))) return false;
  const authorities = data['requestheader-client-ca-file']?.match(PEM_CERTIFICATE) ?? [];
  return authorities.some((pem) => {
    const authority = new X509Certificate(pem);
    return peer.checkIssued(authority) && peer.verify(authority.publicKey);
  });
}

/** Checks each connection once, and again only if the settings change. */
export function frontProxyGuard(settings: () => ConfigMap | undefined, clock: Clock): (request: Incoming) => boolean {
  const trusted = new WeakMap<object, ConfigMap>();
  return (request) => {
    const socket = request.socket as TLSSocket;
    // Under HTTP/2, each request has a stand-in of its own for the socket.
    const connection = 'stream' in request ? request.stream.session : socket;
    const current = settings();
    if (!current || !connection) return false;
    if (trusted.get(connection) !== current && isFrontProxy(socket.getPeerX509Certificate(), current, clock.now())) {
      trusted.set(connection, current);
    }
    return trusted.get(connection) === current;
  };
}
