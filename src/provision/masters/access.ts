// How the masters come to trust an operator, with no secret in user-data.
import { createAuthority, type Identity, issueCertificate } from '../../base/certificates.js';
import { type Clock, DAY } from '../../base/clock.js';
import type { Connection } from '../../kube/index.js';

export const API_PORT = 6443;

// As long as the CA that kubeadm makes.
const AUTHORITY_LIFETIME_MS = 3650 * DAY;
const OPERATOR_LIFETIME_MS = 90 * DAY;

export const serverAt = (address: string): string => `https://${address}:${API_PORT}`;

/** The CA that signs operators' certificates. The master gets only its public half. */
export function createClientAuthority(clusterName: string, clock: Clock): Promise<Identity> {
  return createAuthority(`kube-up ${clusterName}`.slice(0, 64), {
    now: clock.now(),
    lifetimeMs: AUTHORITY_LIFETIME_MS,
  });
}

/** A connection as an administrator, with a new certificate. */
export async function operatorConnection(
  cluster: { masterPublicIp: string; clusterCaCert: string; clientAuthority: Identity },
  clock: Clock,
): Promise<Connection> {
  const identity = await issueCertificate(cluster.clientAuthority, {
    commonName: 'kube-up-operator',
    organizations: ['kubeadm:cluster-admins'],
    usage: 'client',
    now: clock.now(),
    lifetimeMs: OPERATOR_LIFETIME_MS,
  });
  return { server: serverAt(cluster.masterPublicIp), ca: cluster.clusterCaCert, ...identity };
}
