// Which version an upgrade goes to, and whether it may. Nothing here does I/O.
import { KubeUpError, UsageError } from '../../base/errors.js';
import { counted } from '../../base/text.js';
import { isNewerVersion } from '../../install/index.js';
import { minorOf } from '../../machines/index.js';
import { plain } from '../versions/support.js';

// Kubernetes' own limit, in minors.
const KUBELET_SKEW = 3;

/** Versions are written as `v1.34.3`. */
export interface Standing {
  /** The stored version, which new minions get. */
  readonly current: string;
  /** Where an upgrade that has not finished goes. */
  readonly pending?: string;
  /** What each machine runs, by its id, as far as that is known. */
  readonly machines: ReadonlyMap<string, string>;
}

/**
 * What to look up when no version is given. Nothing, if there is no step to take, or if the last one has not
 * reached every machine.
 */
export function nextStep({ current, pending, machines }: Standing, usual: string): string | undefined {
  if (pending || !isNewerVersion(usual, current)) return undefined;
  if ([...machines.values()].some((version) => minorOf(version) < minorOf(current))) return undefined;
  return minorOf(usual) > minorOf(current) + 1 ? `1.${minorOf(current) + 1}` : usual;
}

/** Whether the text names what the cluster has, or is going to. A minor alone stays with an unfinished upgrade. */
export function namesStored({ current, pending }: Standing, text: string): boolean {
  const stored = plain(pending ?? current);
  return plain(text) === stored || (pending !== undefined && plain(text) === `1.${minorOf(stored)}`);
}

/** Throws unless the cluster may go from where it stands to `target`. */
export function refuseBadStep({ current, pending, machines }: Standing, target: string): void {
  const [from, to] = [plain(current), plain(target)];
  if (pending && (minorOf(target) !== minorOf(pending) || isNewerVersion(pending, target))) {
    throw new UsageError(`The upgrade to Kubernetes ${plain(pending)} has not finished, so none to ${to} can start.`, {
      remedy: `Finish it with \`kube-up upgrade --kubernetes ${plain(pending)}\`.`,
    });
  }
  if (isNewerVersion(current, target)) {
    throw new UsageError(`From Kubernetes ${from} to ${to} is a downgrade, which Kubernetes does not support.`, {
      remedy: 'To go back to an earlier minor, restore a backup from before the upgrade with `kube-up restore ID`.',
    });
  }
  const next = `1.${minorOf(current) + 1}`;
  if (minorOf(target) > minorOf(current) + 1) {
    throw new UsageError(`From Kubernetes ${from} to ${to} would skip ${next}, and no minor may be skipped.`, {
      remedy: `Go one at a time, starting with \`kube-up upgrade --kubernetes ${next}\`.`,
    });
  }
  const tooOld = [...machines].filter(([, version]) => minorOf(version) < minorOf(target) - KUBELET_SKEW);
  if (tooOld[0]) {
    const [id, version] = tooOld[0];
    const others = tooOld.length > 1 ? ` So it is with ${counted(tooOld.length - 1, 'more machine')}.` : '';
    throw new KubeUpError(
      `The kubelet of ${id} is ${plain(version)}, more than ${KUBELET_SKEW} minors behind Kubernetes ${to}.${others}`,
      { remedy: 'Renew the old machines first, with `kube-up replace`.' },
    );
  }
  const [id, version] = [...machines].find(([, version]) => isNewerVersion(version, target)) ?? [];
  if (id && version) {
    throw new KubeUpError(`The kubelet of ${id} is ${plain(version)}, and may not be newer than Kubernetes ${to}.`, {
      remedy: `Choose ${plain(version)} or later, or renew that machine first with \`kube-up replace ${id}\`.`,
    });
  }
}

export interface OwnImage {
  readonly stored: string | undefined;
  readonly given: string | undefined;
}

/** Only its owner knows whether an image holds Kubernetes, and one that holds another minor fails every boot. */
export function refuseUnvouchedImage({ stored, given }: OwnImage, current: string, target: string): void {
  if (stored === undefined || given !== undefined || minorOf(current) === minorOf(target)) return;
  throw new UsageError(
    `The cluster boots your own image ${stored}. If that has Kubernetes 1.${minorOf(current)} in it, no new machine would boot after the upgrade.`,
    {
      remedy: `Add --image with an image that has Kubernetes 1.${minorOf(target)}, or none. If ${stored} has none, give it again.`,
    },
  );
}
