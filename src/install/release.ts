import { compare } from 'compare-versions';
import { packageVersion } from '../base/package-files.js';
import { ifPresent, type KubeApi } from '../kube/index.js';
import { Namespace } from '../resources/core/index.js';
import { ANNOTATIONS, SYSTEM_NAMESPACE } from '../resources/index.js';

/** A pre-release, such as `1.9.0-beta.2`, comes before its release. */
export const isNewerVersion = (version: string, than: string): boolean => compare(version, than, '>');

/** The release that is installed, if it is newer than this one. */
export async function newerRelease(api: KubeApi): Promise<string | undefined> {
  const namespace = await ifPresent(api.get(Namespace, { name: SYSTEM_NAMESPACE }));
  const version = namespace?.metadata.annotations?.[ANNOTATIONS.version];
  return version && isNewerVersion(version, packageVersion()) ? version : undefined;
}
