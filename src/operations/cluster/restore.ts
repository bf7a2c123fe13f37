import * as provision from '../../provision/index.js';
import type { RestoreRequest } from '../../provision/requests.js';
import type { ChangeReport } from '../../reports/types.js';
import { listGrants } from '../access/grants.js';
import { type CloudAccess, type OperationContext, requireCloud, usingCluster } from '../context.js';
import { revokeUnrecorded } from '../links/objects.js';

export async function restore(context: OperationContext, request: RestoreRequest): Promise<ChangeReport> {
  const cloud = await requireCloud(context);
  const report = await provision.restore({ ...cloud, ...request });
  if (!report.dryRun && report.apiServer) {
    await nameRestoredGrants(cloud);
    await revokeRestoredLinks(cloud);
  }
  return report;
}

/** A grant that was revoked after the backup is back. The restore is done, so nothing here may fail it. */
async function nameRestoredGrants(cloud: CloudAccess): Promise<void> {
  const grants = await usingCluster(cloud, ({ client }) => listGrants(client, cloud.signal)).catch(() => undefined);
  const names = grants?.filter(({ state }) => state === 'active').map(({ name }) => name);
  if (names?.length === 0) return;
  const which = names?.join(', ') ?? 'see `kube-up access list`';
  cloud.progress?.({ kind: 'notice', text: `The backup's grants work, even those revoked since: ${which}.` });
}

async function revokeRestoredLinks(cloud: CloudAccess): Promise<void> {
  const text = await usingCluster(cloud, ({ client, linked }) => revokeUnrecorded(client, linked.links)).then(
    (names) => names.length > 0 && `Revoked the links that were removed since the backup: ${names.join(', ')}.`,
    () => 'If you have removed a link to this cluster since the backup, run `kube-up unlink --incoming NAME` again.',
  );
  if (text) cloud.progress?.({ kind: 'notice', text });
}
