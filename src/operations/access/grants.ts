// Lists and revokes grants.
import { systemClock } from '../../base/clock.js';
import { UsageError } from '../../base/errors.js';
import { didYouMean } from '../../base/nearest.js';
import { ifPresent, type KubeApi } from '../../kube/index.js';
import { byName } from '../../reports/names.js';
import type { GrantReport } from '../../reports/types.js';
import { ClusterRoleBinding, RoleBinding, ServiceAccount } from '../../resources/core/index.js';
import { SYSTEM_NAMESPACE } from '../../resources/index.js';
import { ACCOUNT_LABEL, accountOf, grantReport, NAME_LABEL } from './grant-objects.js';

interface StoredGrant {
  readonly report: GrantReport;
  readonly account: string;
}

export async function readGrants(api: KubeApi, signal?: AbortSignal): Promise<StoredGrant[]> {
  const records = await api.list(ClusterRoleBinding, { labelSelector: NAME_LABEL, signal });
  const accounts = await api.list(ServiceAccount, {
    namespace: SYSTEM_NAMESPACE,
    labelSelector: ACCOUNT_LABEL,
    signal,
  });
  return records.items.map((record) => {
    const account = accountOf(record);
    const hasAccount = accounts.items.some(({ metadata }) => metadata.name === account);
    return { account, report: grantReport(record, hasAccount, systemClock.now()) };
  });
}

export const listGrants = async (api: KubeApi, signal?: AbortSignal): Promise<GrantReport[]> =>
  (await readGrants(api, signal))
    .map(({ report }) => report)
    .sort((a, b) => byName({ name: a.name }, { name: b.name }));

/** The account goes first, which alone ends the token. The record goes last, so that a stopped run can be repeated. */
export async function removeGrant(api: KubeApi, account: string): Promise<void> {
  const labelSelector = `${ACCOUNT_LABEL}=${account}`;
  const [local, global] = await Promise.all([
    api.list(RoleBinding, { labelSelector }),
    api.list(ClusterRoleBinding, { labelSelector }),
  ]);
  await ifPresent(api.delete(ServiceAccount, { namespace: SYSTEM_NAMESPACE, name: account }));
  const isRecord = ({ metadata }: RoleBinding): number => Number(metadata.labels?.[NAME_LABEL] !== undefined);
  for (const { metadata } of [...local.items, ...global.items].sort((a, b) => isRecord(a) - isRecord(b))) {
    const kind = metadata.namespace ? RoleBinding : ClusterRoleBinding;
    await ifPresent(api.delete(kind, metadata, { preconditions: { uid: metadata.uid } }));
  }
}

/** A name must be whole, and a mistyped one must not pass for a revoked one. */
export async function revokeGrant(api: KubeApi, name: string, signal?: AbortSignal): Promise<GrantReport> {
  const grants = await readGrants(api, signal);
  const found = grants.find(({ report }) => report.name === name);
  if (!found) {
    const others = grants.map(({ report }) => report.name);
    throw new UsageError(`There is no grant named ${JSON.stringify(name)}.${didYouMean(name, others)}`, {
      remedy: 'See them with `kube-up access list`.',
    });
  }
  await removeGrant(api, found.account);
  return found.report;
}
