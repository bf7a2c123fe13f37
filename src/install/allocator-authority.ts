// One authority signs both the allocator service's certificate and those of the matchmakers that may call it.
import { createAuthority, expiryOf, type Identity, issueCertificate } from '../base/certificates.js';
import { type Clock, DAY, systemClock } from '../base/clock.js';
import { UsageError } from '../base/errors.js';
import { ifPresent, isAlreadyExists, type KubeApi, type Ref } from '../kube/index.js';
import { isNodeReady, Node, Secret, tlsFilesIn, tlsSecret } from '../resources/core/index.js';
import { MASTER_NODES } from '../resources/index.js';
import { SYSTEM_NAMESPACE } from '../resources/names.js';
import { ALLOCATOR_PORT } from './endpoints.js';

export const ALLOCATOR_AUTHORITY = { namespace: SYSTEM_NAMESPACE, name: 'kube-up-allocator-ca' } as const;

const AUTHORITY_LIFETIME_MS = 30 * 365 * DAY;

export interface MatchmakerCertificate extends Identity {
  /** The authority that the matchmaker should expect of the service. */
  readonly ca: string;
  /** RFC 3339. */
  readonly expires: string;
  /** Each master's `ADDRESS:PORT`, from outside the VPC and from inside it. The Ready masters come first. */
  readonly endpoints: readonly string[];
  readonly privateEndpoints: readonly string[];
}

export function authorityIn(secret: Secret): Identity {
  const { cert, key } = tlsFilesIn(secret);
  return { cert, key };
}

export const ensureAllocatorAuthority = (api: KubeApi, clock: Clock): Promise<Secret> =>
  ensureAuthority(api, clock, ALLOCATOR_AUTHORITY, 'kube-up allocator');

/** An authority's Secret, made by whoever needs it first. */
export async function ensureAuthority(api: KubeApi, clock: Clock, ref: Ref, commonName: string): Promise<Secret> {
  const stored = await ifPresent(api.get(Secret, ref));
  if (stored) return stored;
  const authority = await createAuthority(commonName, { now: clock.now(), lifetimeMs: AUTHORITY_LIFETIME_MS });
  try {
    return await api.create(Secret, tlsSecret(ref, authority));
  } catch (error) {
    if (!isAlreadyExists(error)) throw error;
    return api.get(Secret, ref);
  }
}

export async function issueMatchmakerCertificate(
  api: KubeApi,
  { name, lifetimeMs = 365 * DAY, clock = systemClock }: { name: string; lifetimeMs?: number; clock?: Clock },
): Promise<MatchmakerCertificate> {
  if (!/^[A-Za-z0-9][\w.-]{0,63}$/.test(name)) {
    throw new UsageError(`${JSON.stringify(name)} cannot name a matchmaker.`, {
      remedy: 'Use at most 64 letters, digits, "-", "_" and ".", starting with a letter or digit.',
    });
  }
  const authority = authorityIn(await ensureAllocatorAuthority(api, clock));
  const now = clock.now();
  const identity = await issueCertificate(authority, {
    commonName: name,
    usage: 'client',
    now,
    lifetimeMs: Math.min(lifetimeMs, expiryOf(authority.cert) - now),
  });
  const expires = new Date(expiryOf(identity.cert)).toISOString();
  return { ...identity, ...(await allocatorServiceOf(api, clock)), expires };
}

/** Where a client finds the service, and the authority that it should expect of it. */
export async function allocatorServiceOf(
  api: KubeApi,
  clock: Clock,
): Promise<Pick<MatchmakerCertificate, 'ca' | 'endpoints' | 'privateEndpoints'>> {
  const { cert: ca } = authorityIn(await ensureAllocatorAuthority(api, clock));
  const { items: masters } = await api.list(Node, MASTER_NODES);
  masters.sort((a, b) => Number(isNodeReady(b)) - Number(isNodeReady(a)));
  const endpointsAt = (type: string): string[] => {
    const found = masters.flatMap(({ status }) => status?.addresses?.find((entry) => entry.type === type) ?? []);
    // A master that was replaced may still have a Node, with the same addresses as the new one.
    return [...new Set(found.map(({ address }) => `${address}:${ALLOCATOR_PORT}`))];
  };
  return { ca, endpoints: endpointsAt('ExternalIP'), privateEndpoints: endpointsAt('InternalIP') };
}
