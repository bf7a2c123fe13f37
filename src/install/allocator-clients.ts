// Clients of the allocator service that can be revoked one by one, and what lets a controller be such a client.
import { createAuthority, expiryOf, issueCertificate } from '../base/certificates.js';
import { type Clock, DAY, systemClock } from '../base/clock.js';
import { entryOf } from '../base/collections.js';
import type { KubeObject } from '../base/kube-object.js';
import { ifPresent, isAlreadyExists, type KubeApi, type Ref } from '../kube/index.js';
import { ConfigMap, RBAC_GROUP, RoleBinding } from '../resources/core/index.js';
import { CONTROLLER_NAME, SYSTEM_NAMESPACE } from '../resources/names.js';
import { allocatorServiceOf, type MatchmakerCertificate } from './allocator-authority.js';

/** Each value holds authorities, as PEM, whose clients the service admits beside those of its own. */
export const ALLOCATOR_CLIENTS = { namespace: SYSTEM_NAMESPACE, name: 'kube-up-allocator-clients' } as const;

/** Starts an organization in a client's certificate. The client may then allocate only in the namespaces so named. */
export const NAMESPACE_MARK = 'kube-up.dev/namespace:';

// Nothing renews it, and it can be revoked.
const LIFETIME_MS = 10 * 365 * DAY;

interface RevocableOptions {
  /** A key of a ConfigMap. A certificate that was issued under the same name stops working. */
  readonly name: string;
  readonly namespace: string;
  readonly lifetimeMs?: number;
  readonly clock?: Clock;
}

/** The certificate gets an authority of its own, whose key is thrown away. */
export async function issueRevocableCertificate(
  api: KubeApi,
  { name, namespace, lifetimeMs = LIFETIME_MS, clock = systemClock }: RevocableOptions,
): Promise<MatchmakerCertificate> {
  const service = await allocatorServiceOf(api, clock);
  const validity = { now: clock.now(), lifetimeMs };
  const authority = await createAuthority(`${name} authority`, validity);
  const organizations = [NAMESPACE_MARK + namespace];
  const identity = await issueCertificate(authority, { ...validity, commonName: name, organizations, usage: 'client' });
  const data = { [name]: authority.cert };
  await api.create(ConfigMap, { metadata: ALLOCATOR_CLIENTS, data }).catch((error: unknown) => {
    if (!isAlreadyExists(error)) throw error;
    return api.patch(ConfigMap, ALLOCATOR_CLIENTS, { merge: { data } });
  });
  return { ...identity, ...service, expires: new Date(expiryOf(identity.cert)).toISOString() };
}

/** Returns whether there was one of that name. */
export async function revokeCertificate(api: KubeApi, name: string): Promise<boolean> {
  const stored = await ifPresent(api.get(ConfigMap, ALLOCATOR_CLIENTS));
  if (entryOf(stored?.data, name) === undefined) return false;
  await api.patch(ConfigMap, ALLOCATOR_CLIENTS, { merge: { data: { [name]: null } } });
  return true;
}

const readerNameOf = (secret: Ref): string => `${CONTROLLER_NAME}:${secret.name}`;

/** The controller reads no Secret of a policy without these. */
export function secretReaderObjects(secret: Ref): KubeObject[] {
  const { apiVersion } = RoleBinding;
  const metadata = { namespace: secret.namespace, name: readerNameOf(secret) };
  const rules = [{ apiGroups: [''], resources: ['secrets'], resourceNames: [secret.name], verbs: ['get'] }];
  const roleRef = { apiGroup: RBAC_GROUP, kind: 'Role', name: metadata.name };
  const subjects = [{ kind: 'ServiceAccount', name: CONTROLLER_NAME, namespace: SYSTEM_NAMESPACE }];
  const role = { apiVersion, kind: 'Role', metadata, rules };
  const binding = { apiVersion, kind: RoleBinding.kind, metadata, roleRef, subjects };
  return [role, binding];
}

/** The same, for a person to type. */
export function secretReaderCommand(secret: Ref): string {
  const [create, name] = [`kubectl -n ${secret.namespace} create`, readerNameOf(secret)];
  return [
    `${create} role ${name} --verb=get --resource=secrets --resource-name=${secret.name}`,
    `${create} rolebinding ${name} --role=${name} --serviceaccount=${SYSTEM_NAMESPACE}:${CONTROLLER_NAME}`,
  ].join(' && ');
}
