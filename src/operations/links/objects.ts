// What a link keeps in Kubernetes: a policy and its Secret in the sender, and an authority in the receiver.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { expiryOf, type Identity } from '../../base/certificates.js';
import { systemClock } from '../../base/clock.js';
import { entryOf } from '../../base/collections.js';
import { KubeUpError, UsageError } from '../../base/errors.js';
import { allocatorServiceOf } from '../../install/allocator-authority.js';
import {
  ALLOCATOR_CLIENTS,
  NAMESPACE_MARK,
  revokeCertificate,
  secretReaderObjects,
} from '../../install/allocator-clients.js';
import { applyInOrder, deleteInOrder } from '../../install/apply.js';
import { type CallOptions, ifPresent, type KubeApi, type Query } from '../../kube/index.js';
import { RENEW_BEFORE_MS, type StoredLinks } from '../../reports/links.js';
import { ConfigMap, Namespace, Secret, type TlsFiles, tlsFilesIn, tlsSecret } from '../../resources/core/index.js';
import { ANNOTATIONS, GameServerAllocationPolicy as Policy, LABELS } from '../../resources/index.js';
import { listIfReadable } from '../optional-kinds.js';

/** The policy and the Secret that lead to a cluster are named by its id. */
export interface Destination {
  readonly id: string;
  readonly name: string;
  /** In the sender. */
  readonly namespace: string;
}

export const readPolicies = (api: KubeApi, query: Query & CallOptions): Promise<Policy[]> =>
  listIfReadable(api, Policy, query);

/** The namespace's policies, if the cluster can be one end of a link there. */
export async function checkLinkable(api: KubeApi, namespace: string): Promise<Policy[]> {
  const policies = await ifPresent(api.list(Policy, { namespace }));
  if (!policies) {
    throw new KubeUpError('The controller is of an earlier release, which has no links.', {
      remedy: 'Upgrade it with `kube-up up`. That ends no match.',
    });
  }
  if (await ifPresent(api.get(Namespace, { name: namespace }))) return policies.items;
  throw new UsageError(`There is no namespace ${namespace}.`, {
    remedy: 'Apply it first, or name others with --namespace and --other-namespace.',
  });
}

/** Names a link's certificate in the receiver. */
export const clientNameOf = (senderId: string, namespace: string): string => `${senderId}_${namespace}`;

const trustedClients = async (receiver: KubeApi): Promise<Record<string, string>> =>
  (await ifPresent(receiver.get(ConfigMap, ALLOCATOR_CLIENTS)))?.data ?? {};

/** A backup trusts the links of its time, and the record knows which were removed since. Resolves to their names. */
export async function revokeUnrecorded(receiver: KubeApi, { incoming }: StoredLinks): Promise<string[]> {
  const recorded = incoming.map(({ id, namespace }) => clientNameOf(id, namespace));
  const names = Object.keys(await trustedClients(receiver));
  const removed = names.filter((name) => name.includes(clientNameOf('.kube-up', '')) && !recorded.includes(name));
  for (const name of removed) await revokeCertificate(receiver, name);
  return removed;
}

/** The sender's namespaces for which the receiver trusts a certificate. */
export async function trustedNamespaces(receiver: KubeApi, senderId: string): Promise<string[]> {
  const start = clientNameOf(senderId, '');
  const names = Object.keys(await trustedClients(receiver));
  return names.filter((name) => name.startsWith(start)).map((name) => name.slice(start.length));
}

export async function readCredentials(api: KubeApi, { id, namespace }: Destination): Promise<TlsFiles | undefined> {
  const secret = await ifPresent(api.get(Secret, { namespace, name: id }));
  return secret && tlsFilesIn(secret);
}

function isGood({ cert, key }: Identity, authority: string, namespace: string): boolean {
  try {
    const certificate = new X509Certificate(cert);
    return (
      certificate.verify(new X509Certificate(authority).publicKey) &&
      certificate.checkPrivateKey(createPrivateKey(key)) &&
      certificate.subject.split('\n').includes(`O=${NAMESPACE_MARK}${namespace}`) &&
      expiryOf(cert) - systemClock.now() > RENEW_BEFORE_MS
    );
  } catch {
    return false;
  }
}

/** A new certificate cuts off the one before it, so one that still serves is kept. Nothing, if this one does not. */
export async function stillServing(
  receiver: KubeApi,
  client: { readonly name: string; readonly namespace: string },
  held: TlsFiles | undefined,
): Promise<TlsFiles | undefined> {
  const authority = entryOf(await trustedClients(receiver), client.name);
  if (!held || !authority || !isGood(held, authority, client.namespace)) return undefined;
  return { ...held, ca: (await allocatorServiceOf(receiver, systemClock)).ca };
}

const metadataOf = ({ id, name, namespace }: Destination): Policy['metadata'] => ({
  namespace,
  name: id,
  labels: { [LABELS.link]: name },
});

export async function storeCredentials(api: KubeApi, to: Destination, files: TlsFiles): Promise<void> {
  const metadata = metadataOf(to);
  await api.apply(Secret, tlsSecret(metadata, files));
  await applyInOrder(api, secretReaderObjects(metadata));
}

export async function storePolicy(api: KubeApi, to: Destination, spec: Policy['spec'], cert?: string): Promise<void> {
  const annotations = cert ? { [ANNOTATIONS.certificateExpires]: new Date(expiryOf(cert)).toISOString() } : undefined;
  await api.apply(Policy, { metadata: { ...metadataOf(to), annotations }, spec });
}

/** The policy goes first, so that no request meets it without its Secret. */
export async function removePolicy(api: KubeApi, id: string, namespace: string): Promise<void> {
  const ref = { namespace, name: id };
  await ifPresent(api.delete(Policy, ref));
  await deleteInOrder(api, secretReaderObjects(ref));
  await ifPresent(api.delete(Secret, ref));
}
