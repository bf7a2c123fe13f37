import { X509Certificate } from 'node:crypto';
import { type Identity, issueCertificate } from '../../base/certificates.js';
import { DAY } from '../../base/clock.js';
import { ALLOCATOR_AUTHORITY, authorityIn, ensureAllocatorAuthority } from '../../install/allocator-authority.js';
import { ALLOCATOR_CLIENTS } from '../../install/allocator-clients.js';
import { ALLOCATOR_SERVICE } from '../../install/endpoints.js';
import { ConfigMap, Node, Secret } from '../../resources/core/index.js';
import { MASTER_NODES, SYSTEM_NAMESPACE } from '../../resources/index.js';
import { cacheOf, type ControllerContext, queueOf } from '../context.js';
import { certificatesIn } from '../serving/guard.js';
import { trimNode } from '../trim.js';
import type { ServiceTls } from './service.js';

const SERVICE = `${ALLOCATOR_SERVICE}.${SYSTEM_NAMESPACE}`;
const FIXED_NAMES = [SERVICE, `${SERVICE}.svc`, `${SERVICE}.svc.cluster.local`, 'localhost', '127.0.0.1'];
const LIFETIME_MS = 30 * DAY;
const RENEW_AFTER_MS = 10 * DAY;
const KEY = 'certificate';

/** Returns a task that issues the service's certificate, and again when it ages or the authority or an address changes. */
export function certificateKeeper(
  context: ControllerContext,
  use: (tls: ServiceTls) => void,
): (signal: AbortSignal) => Promise<unknown> {
  const { api, clock, log } = context;
  // A cache of its own, since a standby serves too.
  const masters = cacheOf(context, Node, { ...MASTER_NODES, trim: trimNode });
  const secrets = cacheOf(context, Secret, {
    namespace: ALLOCATOR_AUTHORITY.namespace,
    fieldSelector: `metadata.name=${ALLOCATOR_AUTHORITY.name}`,
  });
  const clients = cacheOf(context, ConfigMap, {
    namespace: ALLOCATOR_CLIENTS.namespace,
    fieldSelector: `metadata.name=${ALLOCATOR_CLIENTS.name}`,
  });
  let issued: { inputs: string; renewAt: number; identity: Identity } | undefined;
  let used: { identity: Identity; clients: ConfigMap | undefined } | undefined;

  /** One bad entry must not cost the others their trust. */
  const authoritiesIn = ({ data = {} }: Partial<ConfigMap> = {}): string[] =>
    Object.entries(data).flatMap(([key, text]) => {
      try {
        return [text, ...certificatesIn(text).slice(1)].map((pem) => new X509Certificate(pem).toString());
      } catch {
        log.warn({ configMap: ALLOCATOR_CLIENTS.name, key }, 'This is no PEM certificate, and is left out');
        return [];
      }
    });

  const queue = queueOf(context, 'allocator', 1, async () => {
    const [secret = await secrets.track(() => ensureAllocatorAuthority(api, clock))] = secrets.values();
    const authority = authorityIn(secret);
    const addresses = [...masters.values()].flatMap(({ status }) => status?.addresses ?? []);
    const hosts = [...new Set([...FIXED_NAMES, ...addresses.map(({ address }) => address)])];
    const [inputs, now] = [[authority.cert, ...hosts].join(), clock.now()];
    if (issued?.inputs !== inputs || issued.renewAt <= now) {
      const request = { commonName: SERVICE, usage: 'server', hosts, now, lifetimeMs: LIFETIME_MS } as const;
      issued = { inputs, renewAt: now + RENEW_AFTER_MS, identity: await issueCertificate(authority, request) };
    }
    const [{ identity }, [trusted]] = [issued, clients.values()];
    if (used?.identity !== identity || used.clients !== trusted) {
      use({ ...identity, ca: authority.cert, others: authoritiesIn(trusted) });
      used = { identity, clients: trusted };
    }
    return issued.renewAt - now;
  });
  const caches = [secrets, masters, clients];
  for (const cache of caches) cache.onChange(() => queue.add(KEY));

  return (signal) => {
    queue.add(KEY);
    const synced = Promise.all(caches.map((cache) => cache.synced(signal)));
    return Promise.all([...caches.map((cache) => cache.run(signal)), synced.then(() => queue.run(signal))]);
  };
}
