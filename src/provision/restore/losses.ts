// What a restore gives up, for the operator to read before it starts.
import { formatDuration } from '../../base/duration.js';
import { MINUTE } from '../../base/clock.js';
import { counted, firstFew } from '../../base/text.js';
import { keyOf } from '../../kube/index.js';
import { Fleet } from '../../resources/index.js';
import type { OpenedBackup } from '../backups/open.js';
import type { Session } from '../session.js';
import type { Survey } from '../survey/survey.js';

const NAMES_SHOWN = 8;

const someOf = (names: readonly string[]): string => firstFew(names, NAMES_SHOWN);

/** Only a cluster that still answers can say which of its fleets are newer than the backup. */
export async function describeLosses(
  { clock }: Session,
  { cluster }: Survey,
  { id, takenAt, summary }: OpenedBackup,
): Promise<string[]> {
  const age = formatDuration(Math.max(1, Math.round((clock.now() - takenAt) / MINUTE)) * MINUTE);
  const then = summary.fleets.map((fleet) => `${keyOf(fleet)} (${fleet.size})`);
  const fleets = (await cluster?.client.list(Fleet).catch(() => undefined))?.items ?? [];
  const newer = fleets
    .map(({ metadata }) => keyOf(metadata))
    .filter((key) => !summary.fleets.some((one) => keyOf(one) === key));
  return [
    `The backup ${id} was taken about ${age} ago. It has ${counted(then.length, 'fleet')}${then.length > 0 ? `: ${someOf(then)}` : ''}.`,
    `Every change made in Kubernetes since ${new Date(takenAt).toUTCString()} is lost: fleets, their sizes and images, autoscalers and Secrets. Apply your files again afterwards.`,
    ...(newer.length > 0 ? [`These fleets are not in it: ${someOf(newer)}.`] : []),
    'Matches go on to their own end, but Kubernetes no longer lists them. Servers that are Ready now are not handed out.',
    ...(cluster
      ? ['The cluster still answers. Its present data is deleted, so run `kube-up backup` first if you may want it.']
      : []),
  ];
}
