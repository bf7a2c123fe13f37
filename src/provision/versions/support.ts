// Which versions of Kubernetes a cluster can have, and what to say about each. Nothing here does I/O.
import { DAY } from '../../base/clock.js';
import { UsageError } from '../../base/errors.js';
import { minorOf } from '../../machines/index.js';

interface Minor {
  /** The last day on which Kubernetes patches it. */
  readonly endOfLife: string;
  /** Whether our tests boot it. */
  readonly isTested: boolean;
}

// 1.38 needs containerd 2, and Debian 13 has 1.7. It may also drop the feature gate that a cluster made on 1.33 keeps.
const MINORS = new Map<number, Minor>([
  [33, { endOfLife: '2026-06-28', isTested: true }],
  [34, { endOfLife: '2026-10-27', isTested: true }],
  [35, { endOfLife: '2027-02-28', isTested: false }],
  [36, { endOfLife: '2027-06-28', isTested: false }],
  [37, { endOfLife: '2027-10-28', isTested: false }],
]);

const [OLDEST, NEWEST] = [Math.min(...MINORS.keys()), Math.max(...MINORS.keys())];

/** Without its `v`, as messages and flags have it. */
export const plain = (version: string): string => version.replace(/^v/, '');

/** `v1.34` or `v1.34.3`, if it is a version that a cluster can have. */
export function supportedVersion(text: string): string {
  const version = `v${plain(text.trim())}`;
  if (!/^v\d{1,3}(\.(0|[1-9]\d{0,2})){1,2}$/.test(version)) {
    throw new UsageError(`${JSON.stringify(text)} is not a released version of Kubernetes.`, {
      remedy: 'Give a minor, such as 1.34, or a patch release, such as 1.34.3.',
    });
  }
  if (version.startsWith('v1.') && MINORS.has(minorOf(version))) return version;
  const isOld = version.startsWith('v1.') && minorOf(version) < OLDEST;
  throw new UsageError(`This kube-up cannot run Kubernetes ${plain(version)}.`, {
    remedy: `Choose a version from 1.${OLDEST} to 1.${NEWEST}${isOld ? '' : ', or look for a newer kube-up'}.`,
  });
}

/** What to know before a cluster gets this version, a sentence or two each. */
export function cautionsAbout(version: string, now: number): string[] {
  const name = `Kubernetes 1.${minorOf(version)}`;
  const { endOfLife, isTested = false } = MINORS.get(minorOf(version)) ?? {};
  const hasEnded = endOfLife !== undefined && now >= Date.parse(endOfLife) + DAY;
  return [
    ...(isTested ? [] : [`${name} is untested: kube-up's tests have never run it. Try it on a spare cluster first.`]),
    ...(hasEnded ? [`${name} reached its end of life on ${endOfLife}, and gets no more security fixes.`] : []),
  ];
}
