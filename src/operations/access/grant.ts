import { randomBytes } from 'node:crypto';
import { DAY, MINUTE, SECOND, systemClock } from '../../base/clock.js';
import { KubeUpError, UsageError } from '../../base/errors.js';
import { didYouMean } from '../../base/nearest.js';
import type { Progress } from '../../base/progress.js';
import { parseAge } from '../../config/index.js';
import { stillPresent } from '../../install/apply.js';
import { confineToMinions } from '../../install/index.js';
import { accessObjects } from '../../install/objects.js';
import {
  type Connection,
  formatKubeconfig,
  isAlreadyExists,
  type KubeApi,
  type KubeClient,
  pathOf,
} from '../../kube/index.js';
import type { GrantReport } from '../../reports/types.js';
import { ClusterRoleBinding, Namespace, RoleBinding, ServiceAccount } from '../../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../../resources/index.js';
import * as objects from './grant-objects.js';
import { readGrants, removeGrant } from './grants.js';
import { isSystemNamespace, refuseOpenRoads } from './roads.js';
import type { Cluster } from './with-kubeconfig.js';

export interface GrantRequest {
  readonly name: string;
  readonly role: objects.Role;
  readonly namespace?: string;
  readonly lifetimeMs?: number;
}

interface GrantOptions {
  /** Revokes an active grant of the same name. */
  readonly force?: boolean;
  readonly progress: Progress;
  /** Is given the kubeconfig. If it fails, the grant is revoked. */
  readonly deliver: (kubeconfig: string) => void | Promise<void>;
}

// The API server issues no shorter token. The longest outlasts the cluster's CA, and so stands for "never".
const [SHORTEST_MS, LONGEST_MS] = [10 * MINUTE, 3650 * DAY];

/** Checks all that needs no cluster. */
export function grantRequest(typed: {
  name: string;
  role?: string;
  namespace?: string;
  expires?: string;
}): GrantRequest {
  const { name, namespace, expires } = typed;
  if (!/^[a-z0-9]([a-z0-9.-]{0,38}[a-z0-9])?$/.test(name) || /\.[.-]|-\./.test(name)) {
    throw new UsageError(`${JSON.stringify(name)} cannot name a grant.`, {
      remedy: 'Use up to 40 lower-case letters and digits, with dashes or dots between them.',
    });
  }
  if (!typed.role) throw new UsageError('A grant needs --role view, deploy or admin.');
  const role = objects.ROLES.find((known) => known === typed.role);
  if (!role) throw new UsageError(`--role: expected view, deploy or admin; got ${JSON.stringify(typed.role)}.`);
  if (role === 'admin' && namespace) {
    throw new UsageError('An admin grant covers the whole cluster.', {
      remedy: 'For one namespace, use --role deploy.',
    });
  }
  if (role === 'deploy' && namespace && isSystemNamespace(namespace)) {
    throw new UsageError(`${namespace} is a system namespace, and whoever deploys there can reach the masters.`, {
      remedy: 'Pick a namespace that does not start with kube-, or use --role admin.',
    });
  }
  const lifetimeMs = expires === undefined ? undefined : (parseAge(expires) ?? 0);
  if (lifetimeMs !== undefined && (lifetimeMs < SHORTEST_MS || lifetimeMs > LONGEST_MS)) {
    throw new UsageError(`--expires: expected 10m to 3650d, such as 8h or 30d; got ${JSON.stringify(expires)}.`);
  }
  return { name, role, namespace, lifetimeMs };
}

/** Whatever can refuse a grant comes before the first write, and the token is made last. */
export async function grantAccess(
  cluster: Cluster,
  request: GrantRequest,
  options: GrantOptions,
): Promise<GrantReport> {
  const { client, signal } = cluster;
  const { name, role, namespace } = request;
  await requireRoles(client);
  const former = (await readGrants(client, signal)).find(({ report }) => report.name === name);
  if (former?.report.state === 'active' && !options.force) throw alreadyGranted(name);
  const namespaces = await namespacesFor(client, namespace, signal);
  const deploysTo = role === 'deploy' ? namespaces.filter((one) => !isSystemNamespace(one)) : [];
  if (role === 'deploy') {
    for (const text of await refuseOpenRoads(client, deploysTo, signal)) options.progress({ kind: 'notice', text });
    await confineToMinions(client, deploysTo, { clock: systemClock, signal });
  }
  signal?.throwIfAborted();
  if (former) await removeGrant(client, former.account);

  const account = `${objects.ACCOUNT_PREFIX}${name}-${randomBytes(4).toString('hex')}`;
  try {
    const { token, record } = await createGrant(client, { name, role, namespace, deploysTo, account }, request);
    await options.deliver(kubeconfigFor(cluster, request, token));
    return objects.grantReport(record, true, systemClock.now());
  } catch (error) {
    // If this fails too, `access list` shows what is left, and nobody has its token.
    await removeGrant(client, account).catch(() => undefined);
    throw isAlreadyExists(error) ? alreadyGranted(name) : error;
  }
}

const alreadyGranted = (name: string): UsageError =>
  new UsageError(`There is already a grant named ${name}.`, {
    remedy: 'Pick another name, or add --force, which revokes its kubeconfig and makes a new one.',
  });

async function requireRoles(api: KubeApi): Promise<void> {
  const wanted = accessObjects();
  if ((await stillPresent(api, wanted)).length === wanted.length) return;
  throw new KubeUpError('This cluster lacks the roles and admission policies that a grant needs.', {
    remedy: 'Run `kube-up up`, which installs them.',
  });
}

async function namespacesFor(api: KubeApi, wanted: string | undefined, signal?: AbortSignal): Promise<string[]> {
  const { items } = await api.list(Namespace, { signal });
  const names = items.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.name);
  if (wanted === undefined) return names;
  if (names.includes(wanted)) return [wanted];
  throw new UsageError(`The cluster has no namespace ${JSON.stringify(wanted)}.${didYouMean(wanted, names)}`, {
    remedy: 'Make it first, from a manifest with `kube-up apply -f FILE`, or with kubectl create namespace.',
  });
}

async function createGrant(
  client: KubeClient,
  grant: objects.Grant,
  { lifetimeMs }: GrantRequest,
): Promise<{ token: string; record: RoleBinding }> {
  const { metadata } = await client.create(ClusterRoleBinding, objects.recordOf(grant));
  for (const binding of objects.bindingsOf(grant)) {
    await client.create(binding.metadata.namespace ? RoleBinding : ClusterRoleBinding, binding);
  }
  const account = { namespace: SYSTEM_NAMESPACE, name: grant.account };
  await client.create(ServiceAccount, { metadata: { ...account, labels: { [objects.ACCOUNT_LABEL]: grant.account } } });
  const { status } = await client.request<{ status: { token: string; expirationTimestamp: string } }>({
    method: 'POST',
    path: pathOf(ServiceAccount, account, 'token'),
    body: { spec: { expirationSeconds: Math.round((lifetimeMs ?? LONGEST_MS) / SECOND) } },
  });
  // An API server may be set to shorten tokens.
  const lasts = lifetimeMs === undefined && Date.parse(status.expirationTimestamp) > systemClock.now() + LONGEST_MS / 2;
  const annotations = { [objects.EXPIRES]: lasts ? 'never' : status.expirationTimestamp };
  // This fails if another command has revoked or replaced the grant meanwhile.
  const merge = { metadata: { resourceVersion: metadata.resourceVersion, annotations } };
  return { token: status.token, record: await client.patch(ClusterRoleBinding, metadata, { merge }) };
}

function kubeconfigFor(
  { client, contextName, masters }: Cluster,
  { name, namespace }: GrantRequest,
  token: string,
): string {
  const own = `${name}@${contextName.replace(/^.*@/, '')}`;
  const withToken = ({ server, servername, ca }: Connection): Connection => ({ server, servername, ca, token });
  const each = masters.map((master, n) => [`${own}/master-${n + 1}`, withToken(master)] as const);
  return formatKubeconfig(own, withToken(client.connection), Object.fromEntries(each), namespace);
}
