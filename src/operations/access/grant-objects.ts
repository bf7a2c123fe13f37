// A grant is a service account and its bindings. One of those has a fixed name, and is the grant's record.
import type { GrantReport } from '../../reports/types.js';
import { RBAC_GROUP, type RoleBinding } from '../../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../../resources/index.js';

export const ROLES = ['view', 'deploy', 'admin'] as const;
export type Role = (typeof ROLES)[number];

export interface Grant {
  readonly name: string;
  readonly role: Role;
  readonly namespace?: string;
  readonly deploysTo: readonly string[];
  /**
   * New for each grant. The API server remembers a token's user name for 10 s, so with the same name a revoked
   * kubeconfig would briefly have its successor's rights.
   */
  readonly account: string;
}

export const ACCOUNT_PREFIX = 'grant-';
/** On each object of a grant: its account. */
export const ACCOUNT_LABEL = 'kube-up.dev/grant-account';
/** On the record: the grant's name. */
export const NAME_LABEL = 'kube-up.dev/grant';
/** On the record, once there is a token: a time, or `never`. */
export const EXPIRES = 'kube-up.dev/expires';
const [ROLE, NAMESPACE, DEPLOYS_TO] = ['kube-up.dev/grant-role', 'kube-up.dev/namespace', 'kube-up.dev/deploys-to'];

const READING = ['kube-up-view', 'kube-up-view-workloads'];
const WRITING = ['kube-up-edit', 'kube-up-edit-workloads'];

const recordName = (name: string): string => `kube-up-grant:${name}`;

export const accountOf = ({ metadata }: RoleBinding): string => metadata.labels?.[ACCOUNT_LABEL] ?? '';

/** With no namespace, it is a ClusterRoleBinding. */
function binding(account: string, role: string, namespace?: string): RoleBinding {
  return {
    metadata: { name: `${account}:${role}`, namespace, labels: { [ACCOUNT_LABEL]: account } },
    roleRef: { apiGroup: RBAC_GROUP, kind: 'ClusterRole', name: role },
    subjects: [{ kind: 'ServiceAccount', name: account, namespace: SYSTEM_NAMESPACE }],
  };
}

export function recordOf({ name, role, namespace = '', deploysTo, account }: Grant): RoleBinding {
  const labels = { [ACCOUNT_LABEL]: account, [NAME_LABEL]: name };
  const annotations = { [ROLE]: role, [NAMESPACE]: namespace, [DEPLOYS_TO]: deploysTo.join() };
  return { ...binding(account, 'kube-up-view-nodes'), metadata: { name: recordName(name), labels, annotations } };
}

/** RBAC has no deny, so `deploy` is bound one namespace at a time, and never in the whole cluster. */
export function bindingsOf({ role, namespace, deploysTo, account }: Grant): RoleBinding[] {
  if (role === 'admin') return [binding(account, 'cluster-admin')];
  return [
    binding(account, 'kube-up-view-system', SYSTEM_NAMESPACE),
    ...READING.map((name) => binding(account, name, namespace)),
    ...deploysTo.flatMap((one) => WRITING.map((name) => binding(account, name, one))),
  ];
}

export function grantReport({ metadata }: RoleBinding, hasAccount: boolean, now: number): GrantReport {
  const { annotations = {}, labels = {}, creationTimestamp = '' } = metadata;
  const expires = annotations[EXPIRES];
  return {
    name: labels[NAME_LABEL] ?? '',
    role: annotations[ROLE] ?? '',
    namespace: annotations[NAMESPACE] || null,
    deploysTo: annotations[DEPLOYS_TO]?.split(',').filter(Boolean) ?? [],
    granted: creationTimestamp,
    expires: expires && expires !== 'never' ? expires : null,
    state: !expires || !hasAccount ? 'unfinished' : Date.parse(expires) <= now ? 'expired' : 'active',
  };
}
