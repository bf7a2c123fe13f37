import { readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { type Clock, MINUTE, systemClock } from '../base/clock.js';
import { KubeUpError } from '../base/errors.js';

/** How to reach an API server, and who we are there. Certificates and keys are PEM. */
export interface Connection {
  /** Such as `https://10.0.0.4:6443`. */
  readonly server: string;
  /** The system's authorities, if absent. */
  readonly ca?: string;
  /** The name to expect in the server's certificate, if not the host of `server`. */
  readonly servername?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly token?: string | (() => string);
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** A token that the kubelet rotates, so it is read again each minute. */
export function tokenFromFile(path: string, clock: Clock = systemClock): () => string {
  const read = (): { token: string; at: number } => ({ token: readFileSync(path, 'utf8').trim(), at: clock.now() });
  let last = read();
  return () => {
    if (Math.abs(clock.now() - last.at) >= MINUTE) last = read();
    return last.token;
  };
}

/** The connection of a pod's service account. */
export function inClusterConnection(env: NodeJS.ProcessEnv = process.env): Connection {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  if (!host || !port) {
    throw new KubeUpError('This is not a Kubernetes pod: KUBERNETES_SERVICE_HOST or its port is not set.', {
      remedy: 'Pass --kubeconfig FILE.',
    });
  }
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    ca: readFileSync(join(SERVICE_ACCOUNT, 'ca.crt'), 'utf8'),
    token: tokenFromFile(join(SERVICE_ACCOUNT, 'token')),
  };
}
