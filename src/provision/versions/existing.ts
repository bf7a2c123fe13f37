// What the `kubernetes` setting means to a cluster that exists. Nothing here does I/O.
import { compareVersions } from 'compare-versions';
import { UsageError } from '../../base/errors.js';
import type { ClusterRecord } from '../../records/schemas.js';
import { plain, supportedVersion } from './support.js';

/** Every cluster was made with this until the record said so. */
const FIRST_DEFAULT = 'v1.34.10';

/** Below zero if `given` is the older. A minor alone equals each of its patch releases. */
const compare = (given: string, version: string): number =>
  compareVersions(given.split('.').length < 3 ? `${given}.x` : given, version);

/** `up` changes no version. One that an upgrade has left behind, as in a settings file, gets only a notice. */
export function checkAgainstStored(
  given: string | undefined,
  { versions, madeWith = FIRST_DEFAULT }: Pick<ClusterRecord, 'versions' | 'madeWith'>,
): string[] {
  if (given === undefined || compare(given, versions.kubernetes) === 0) return [];
  const [wanted, has] = [plain(given), plain(versions.kubernetes)];
  if (compare(given, versions.kubernetes) > 0) {
    supportedVersion(given);
    throw new UsageError(`The cluster has Kubernetes ${has}, and up does not change that to ${wanted}.`, {
      remedy: `Run \`kube-up upgrade --kubernetes ${wanted}\`, or leave that setting out.`,
    });
  }
  if (compare(given, madeWith) < 0) {
    throw new UsageError(`The cluster has Kubernetes ${has}, and cannot go back to ${wanted}.`, {
      remedy: 'Leave that setting out, or make a second cluster with --name.',
    });
  }
  return [`Your settings say Kubernetes ${wanted}, but the cluster has been upgraded to ${has}, and keeps that.`];
}
