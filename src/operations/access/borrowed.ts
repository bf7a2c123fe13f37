// Whoever makes a pod or a Secret can act as any service account of its namespace.
import { keyOf, type KubeClient, type Ref } from '../../kube/index.js';
import { ClusterRoleBinding, RBAC_GROUP, RoleBinding } from '../../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../../resources/index.js';

interface Borrowed {
  /** As `namespace/name`. */
  readonly account: string;
  readonly roles: readonly string[];
  /** A right of its own that leads to the masters. */
  readonly reach?: string;
}

const USER_PREFIX = 'system:serviceaccount:';

/** The usual rights that lead there. No list of them can be complete. */
const TO_MASTERS = [
  ...['kube-system', SYSTEM_NAMESPACE].flatMap((namespace) => [
    { verb: 'create', resource: 'pods', namespace },
    { verb: 'create', resource: 'pods', subresource: 'exec', namespace },
    { verb: 'create', resource: 'serviceaccounts', subresource: 'token', namespace },
    { verb: 'get', resource: 'secrets', namespace },
    { verb: 'list', resource: 'secrets', namespace },
    { verb: 'patch', group: 'apps', resource: 'deployments', namespace },
    { verb: 'create', group: 'agones.dev', resource: 'fleets', namespace },
  ]),
  { verb: 'create', group: RBAC_GROUP, resource: 'clusterrolebindings' },
  { verb: 'impersonate', resource: 'users' },
  { verb: 'patch', resource: 'nodes' },
  { verb: 'get', resource: 'nodes', subresource: 'proxy' },
];

const groupsIn = (namespace?: string): string[] => [
  'system:authenticated',
  'system:serviceaccounts',
  `system:serviceaccounts:${namespace}`,
];

/** Those of the namespace's accounts that the binding names. For a group, `default` stands for all. */
function accountsIn(namespace: string, { metadata, subjects = [] }: RoleBinding): string[] {
  return subjects.flatMap(({ kind, name, namespace: own }) => {
    if (kind === 'ServiceAccount') return (own || metadata.namespace) === namespace ? name : [];
    const prefix = `${USER_PREFIX}${namespace}:`;
    if (kind === 'User') return name.startsWith(prefix) ? name.slice(prefix.length) : [];
    // Kubernetes' own bindings let everybody read its version and the like.
    return groupsIn(namespace).includes(name) && !/^(system|kubeadm):/.test(metadata.name) ? 'default' : [];
  });
}

async function reachOf(
  client: KubeClient,
  { namespace, name }: Ref,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const who = { user: `${USER_PREFIX}${namespace}:${name}`, groups: groupsIn(namespace) };
  for (const right of TO_MASTERS) {
    const { status } = await client.request<{ status: { allowed: boolean } }>({
      method: 'POST',
      path: '/apis/authorization.k8s.io/v1/subjectaccessreviews',
      body: { spec: { ...who, resourceAttributes: right } },
      signal,
    });
    if (!status.allowed) continue;
    const what = [right.resource, right.subresource].filter(Boolean).join('/');
    return `${right.verb} ${what}${'namespace' in right ? ` in ${right.namespace}` : ''}`;
  }
  return undefined;
}

/** The accounts of these namespaces that are bound to a role. */
export async function borrowedAccounts(
  client: KubeClient,
  namespaces: readonly string[],
  signal?: AbortSignal,
): Promise<Borrowed[]> {
  const lists = await Promise.all([client.list(ClusterRoleBinding, { signal }), client.list(RoleBinding, { signal })]);
  const bindings = lists.flatMap(({ items }) => items);
  const borrowed = namespaces.flatMap((namespace) =>
    [...new Set(bindings.flatMap((binding) => accountsIn(namespace, binding)))].map(async (name) => ({
      account: keyOf({ namespace, name }),
      roles: bindings
        .filter((binding) => accountsIn(namespace, binding).includes(name))
        .map(({ roleRef, metadata }) => `the role ${roleRef.name} in ${metadata.namespace ?? 'the whole cluster'}`),
      reach: await reachOf(client, { namespace, name }, signal),
    })),
  );
  return Promise.all(borrowed);
}
