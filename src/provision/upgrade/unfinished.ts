// An upgrade that has begun to change the masters.
import type { StoredInputs } from '../../machines/index.js';
import type { ClusterRecord } from '../../records/schemas.js';
import type { Finding } from '../graph/step.js';
import { plain } from '../versions/support.js';

export function unfinishedUpgrade(record: ClusterRecord | undefined): Finding | undefined {
  if (!record?.upgrade) return undefined;
  const subject = record.upgrade.versions.kubernetes;
  const message = `The upgrade to Kubernetes ${plain(subject)} has not finished.`;
  return { code: 'upgrade-unfinished', subject, message, remedy: 'Finish it with `kube-up upgrade`.', tolerated: true };
}

/** What a new master gets. The upgrade may have reached its data, which only the new version could then open. */
export function withUpgrade<T extends StoredInputs>(inputs: T, record: ClusterRecord | undefined): T {
  if (!record?.upgrade) return inputs;
  const { versions, image = inputs.settings.image } = record.upgrade;
  return { ...inputs, versions, settings: { ...inputs.settings, image } };
}
