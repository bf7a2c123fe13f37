import type { Architecture } from '../../config/index.js';
import { BOOT_VERSIONS, type BootVersions, localRelease, minorOf } from '../../machines/index.js';
import type { Session } from '../session.js';
import { checksumOf, newestPatch, type ReleaseSource } from './release-files.js';
import { supportedVersion } from './support.js';

type Checksums = Record<'kubeadm' | 'kubelet' | 'kubectl', string>;

/**
 * What machines download for `1.34`, `1.34.3` or `v1.34.3`, or else for the default. A minor alone means the patch
 * release that we have pinned, or else its newest. Only a version that we have not pinned is looked up.
 */
export async function versionsFor(
  { releaseSite, signal }: Pick<Session, 'releaseSite' | 'signal'>,
  text: string | undefined,
): Promise<BootVersions> {
  const wanted = text === undefined ? undefined : supportedVersion(text);
  if (releaseSite === undefined) {
    // Its machines run the same programs whatever their instance type.
    const { version, checksums } = localRelease(wanted);
    return bootVersionsOf(version, checksums, checksums);
  }
  const pinned = BOOT_VERSIONS.kubernetes;
  if (wanted === undefined || wanted === pinned || wanted === `v1.${minorOf(pinned)}`) return BOOT_VERSIONS;
  const source = { site: releaseSite, signal };
  const version = wanted.split('.').length === 3 ? wanted : await newestPatch(source, wanted);
  const sums = await Promise.all([checksumsOf(source, version, 'amd64'), checksumsOf(source, version, 'arm64')]);
  return bootVersionsOf(version, ...sums);
}

async function checksumsOf(source: ReleaseSource, version: string, arch: Architecture): Promise<Checksums> {
  const of = (program: keyof Checksums): Promise<string> => checksumOf(source, version, arch, program);
  const [kubeadm, kubelet, kubectl] = await Promise.all([of('kubeadm'), of('kubelet'), of('kubectl')]);
  return { kubeadm, kubelet, kubectl };
}

/** One ECR provider serves every version, since the kubelet's API for it is stable. */
function bootVersionsOf(kubernetes: string, amd64: Checksums, arm64: Checksums): BootVersions {
  const { checksums } = BOOT_VERSIONS;
  return {
    ...BOOT_VERSIONS,
    kubernetes,
    checksums: { amd64: { ...checksums.amd64, ...amd64 }, arm64: { ...checksums.arm64, ...arm64 } },
  };
}
