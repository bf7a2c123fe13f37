// The operator's way into Kubernetes: straight to a master that answers.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Address } from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { replaceFile } from '../../base/files.js';
import { type Connection, formatKubeconfig, KubeClient } from '../../kube/index.js';
import { slotOf } from '../../machines/index.js';
import type { Place } from '../../reports/types.js';
import type { Store } from '../../records/store.js';
import type { Session } from '../session.js';
import { operatorConnection, serverAt } from './access.js';

const READY_WITHIN_MS = 5 * SECOND;
// A master's certificate has the address that it booted with, and always this name.
const SERVER_NAME = 'kubernetes';

export interface Kubeconfig {
  readonly path: string;
  readonly text: string;
  /** Those of its contexts for each master. */
  readonly masters: readonly Connection[];
}

/** A client with a new certificate, if a master has ever booted. The session closes it. */
export async function connectToCluster(
  { boots, clock, signal, connections }: Session,
  { cluster, secrets }: Store,
  masterPublicIp: string,
): Promise<KubeClient | undefined> {
  if (!boots || !secrets?.clusterCaCert) return undefined;
  const { clientAuthority, clusterCaCert } = secrets;
  const connection = await operatorConnection({ masterPublicIp, clientAuthority, clusterCaCert }, clock);
  const servername = masterPublicIp === cluster?.master?.publicIp ? undefined : SERVER_NAME;
  const client = new KubeClient({ ...connection, servername }, { clock });
  connections.add(client);
  // Ctrl-C must not wait for a master that drops our packets.
  signal?.addEventListener('abort', () => client.close(), { once: true });
  return client;
}

/** Its API server is ready only while its etcd member has a quorum. */
export async function askIfReady(client: KubeClient, signal: AbortSignal | undefined): Promise<KubeClient> {
  await client.text({ path: '/readyz', timeoutMs: READY_WITHIN_MS, signal });
  return client;
}

/** The first of these masters to say that it is ready. If none does, the first, so that its failure is the one shown. */
export async function firstReady(
  clients: readonly KubeClient[],
  signal: AbortSignal | undefined,
): Promise<KubeClient | undefined> {
  if (clients.length < 2) return clients[0];
  return Promise.any(clients.map((client) => askIfReady(client, signal))).catch(() => clients[0]);
}

export async function connectToAny(
  session: Session,
  store: Store,
  addresses: readonly Address[],
): Promise<KubeClient | undefined> {
  const all = await Promise.all(addresses.map(({ publicIp }) => connectToCluster(session, store, publicIp)));
  const clients = all.filter((client) => client !== undefined);
  return firstReady(clients, session.signal);
}

/** Names the cluster in a kubeconfig, apart from its namesakes in other regions and accounts. */
export const contextNameOf = ({ name, region, account, target }: Place): string =>
  target === 'local' ? `${name}.local.kube-up` : `${name}.${region}.${account}.kube-up`;

type Whereabouts = Pick<Session, 'folders' | 'place'>;

const kubeconfigPath = ({ folders, place }: Whereabouts): string =>
  join(folders.state, 'kubeconfigs', `${contextNameOf(place)}.yaml`);

/** Its current context is the master that answered. With several masters, each has a context of its own too. */
export async function writeKubeconfig(
  session: Session,
  { connection }: KubeClient,
  addresses: readonly Address[],
): Promise<Kubeconfig> {
  const name = contextNameOf(session.place);
  const each = (addresses.length > 1 ? addresses : []).map((address): [string, Connection] => [
    `${name}/master-${slotOf(address) + 1}`,
    { ...connection, server: serverAt(address.publicIp), servername: SERVER_NAME },
  ]);
  const kubeconfig = {
    path: kubeconfigPath(session),
    text: formatKubeconfig(name, connection, Object.fromEntries(each)),
    masters: each.map(([, master]) => master),
  };
  await replaceFile(kubeconfig.path, kubeconfig.text);
  return kubeconfig;
}

export const removeKubeconfig = (session: Whereabouts): Promise<void> => rm(kubeconfigPath(session), { force: true });
