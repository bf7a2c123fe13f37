// A backup comes back on the minor of Kubernetes that wrote it, since an older one may not open its data.
import { KubeUpError } from '../../base/errors.js';
import { minorOf } from '../../machines/index.js';
import { timeOfBackup } from '../../records/backups/bucket.js';
import type { ClusterRecord } from '../../records/schemas.js';
import type { OpenedBackup } from '../backups/open.js';
import type { Session } from '../session.js';
import { versionsFor } from '../versions/resolve.js';
import { plain } from '../versions/support.js';

export interface VersionChange {
  /** What to store before the new master is launched. */
  readonly fields: Partial<ClusterRecord>;
  readonly what: string;
}

/** Nothing, if a new master would get the right version as it is. The fence keeps the old minions' kubelets away. */
export async function versionChangeFor(
  session: Pick<Session, 'releaseSite' | 'signal'>,
  { versions, upgrade, former, settings }: ClusterRecord,
  { id, kubernetes }: Pick<OpenedBackup, 'id' | 'kubernetes'>,
): Promise<VersionChange | undefined> {
  // In an upgrade etcd moves before the API server, whose version is the one that a backup names.
  if (timeOfBackup(id) > (former?.until ?? Infinity)) return undefined;
  if (minorOf(kubernetes) === minorOf(versions.kubernetes)) {
    const what = `Give up the upgrade to Kubernetes ${plain(upgrade?.versions.kubernetes ?? '')}, which began after the backup`;
    return upgrade && { fields: { upgrade: undefined, former: undefined }, what };
  }
  const isFormer = former !== undefined && minorOf(former.kubernetes) === minorOf(kubernetes);
  if (settings.image && !isFormer) {
    throw new KubeUpError(
      `The backup ${id} is of Kubernetes ${plain(kubernetes)}, and your image ${settings.image} is for ${plain(versions.kubernetes)}.`,
      { remedy: 'Restore a later backup: `kube-up list backups` shows them.' },
    );
  }
  const wanted = await versionsFor(session, kubernetes);
  const fields = {
    versions: wanted,
    settings: { ...settings, image: isFormer ? former.image : undefined },
    upgrade: undefined,
    former: { kubernetes: versions.kubernetes, image: settings.image },
  };
  return {
    fields,
    what: `Go from Kubernetes ${plain(versions.kubernetes)} to the backup's ${plain(wanted.kubernetes)}`,
  };
}
