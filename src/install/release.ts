import { packageVersion } from '../base/package-files.js';
import { ifPresent, type KubeApi } from '../kube/index.js';
import { Namespace } from '../resources/core/index.js';
import { ANNOTATIONS, SYSTEM_NAMESPACE } from '../resources/index.js';

/** Compares versions such as `1.10.0` and `1.9.0-beta.2`. A pre-release comes before its release. */
export function isNewerVersion(version: string, than: string): boolean {
  const compare = (a = '', b = ''): number => a.localeCompare(b, 'en', { numeric: true });
  const parts = (text: string): string[] => text.replace(/\+.*/, '').split(/-(.*)/);
  const [[release, tag], [otherRelease, otherTag]] = [parts(version), parts(than)];
  const byTag = tag && otherTag ? compare(tag, otherTag) : Number(!tag) - Number(!otherTag);
  return (compare(release, otherRelease) || byTag) > 0;
}

/** The release that is installed, if it is newer than this one. */
export async function newerRelease(api: KubeApi): Promise<string | undefined> {
  const namespace = await ifPresent(api.get(Namespace, { name: SYSTEM_NAMESPACE }));
  const version = namespace?.metadata.annotations?.[ANNOTATIONS.version];
  return version && isNewerVersion(version, packageVersion()) ? version : undefined;
}
