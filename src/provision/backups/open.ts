// Reads backups. Nothing here changes anything, or needs a master.
import { X509Certificate } from 'node:crypto';
import { type Bucket, getObject, isNoBucket } from '../../aws/index.js';
import { KubeUpError, messageOf, UsageError } from '../../base/errors.js';
import { type BackupObject, findBackups, HISTORY, timeOfBackup } from '../../records/backups/bucket.js';
import { type BackupContents, NewerFormatError, OtherKeyError, unsealBackup } from '../../records/backups/file.js';
import { checkedKeys } from '../../records/backups/keys.js';
import type { Store } from '../../records/store.js';
import type { BackupSummary, StoredBackup } from '../../reports/types.js';
import type { Session } from '../session.js';
import { existingRecord } from '../survey/survey.js';
import { damagedKey, missingKey, privateKeyIn, publicHalfOf } from './key.js';

export interface OpenedBackup {
  readonly id: string;
  readonly takenAt: number;
  /** The API server's version, such as `v1.34.3`. */
  readonly kubernetes: string;
  readonly summary: BackupSummary;
  /** PEM, by the path under /etc/kubernetes/pki. */
  readonly keys: Readonly<Record<string, string>>;
  /** As etcd gave it, gzipped. */
  readonly snapshot: Buffer;
  readonly stored: StoredBackup;
}

interface Shelf {
  readonly bucket: Bucket;
  /** Newest first. */
  readonly backups: readonly BackupObject[];
}

/** It is damaged, or not this cluster's. */
export class BadBackupError extends KubeUpError {}
class ForeignError extends KubeUpError {}

/** Nothing, if the cluster has no bucket. */
async function readShelf(session: Session, store: Store): Promise<Shelf | undefined> {
  const name = existingRecord(session, store).backups?.bucket;
  if (!name) return undefined;
  const bucket = { name, account: session.place.account };
  try {
    return { bucket, backups: await findBackups(session.aws, bucket) };
  } catch (error) {
    if (isNoBucket(error)) return undefined;
    throw error;
  }
}

const describe = (bucket: Bucket, { id, key, bytes }: BackupObject): StoredBackup => ({
  id,
  takenAt: new Date(timeOfBackup(id)).toISOString(),
  bytes,
  url: `s3://${bucket.name}/${key}`,
});

/** Newest first. */
export async function storedBackups(session: Session, store: Store): Promise<StoredBackup[]> {
  const shelf = await readShelf(session, store);
  return shelf?.backups.map((backup) => describe(shelf.bucket, backup)) ?? [];
}

/** Downloads that backup, or else the newest. It refuses one that is not whole, or not this cluster's own. */
export async function openBackup(session: Session, store: Store, id: string | undefined): Promise<OpenedBackup> {
  const shelf = await readShelf(session, store);
  if (!shelf?.backups.length) throw noBackups(session, store, shelf);
  const { bucket, backups } = shelf;
  const chosen = id === undefined ? backups[0] : backups.find((backup) => backup.id === id);
  if (!chosen) throw unknownId(id);
  const privateKey = await readKey(store);
  const file = await getObject(session.aws, bucket, chosen.key);
  if (!file) throw unknownId(chosen.id);
  try {
    const contents = await unsealBackup(file.body, privateKey);
    const keys = ownKeys(session, store, contents);
    if (contents.id !== chosen.id) throw new KubeUpError(`It is a copy of the backup ${contents.id}.`);
    const { takenAt, kubernetes, summary, snapshot } = contents;
    return { id: chosen.id, takenAt, kubernetes, summary, keys, snapshot, stored: describe(bucket, chosen) };
  } catch (cause) {
    const hasRightKey = (await publicHalfOf(privateKey)) === store.cluster?.backups?.recipient;
    if (cause instanceof OtherKeyError && !hasRightKey) throw damagedKey(store);
    throw refusal(cause, chosen, backups[backups.indexOf(chosen) + 1]);
  }
}

function noBackups({ place }: Session, { cluster }: Store, shelf: Shelf | undefined): KubeUpError {
  const bucket = cluster?.backups?.bucket;
  const why = !bucket ? 'they were never turned on' : `the bucket ${bucket} ${shelf ? 'holds none' : 'does not exist'}`;
  return new KubeUpError(`The cluster ${place.name} has no backup: ${why}.`, {
    remedy: 'While a master runs, `kube-up up --backups` starts them.',
  });
}

const unknownId = (id: string | undefined): UsageError =>
  new UsageError(`There is no backup ${JSON.stringify(id)}.`, {
    remedy: `\`kube-up list backups\` shows their ids. All but the newest expire after ${HISTORY.days} days.`,
  });

async function readKey(store: Store): Promise<string> {
  const privateKey = privateKeyIn(store);
  if (!privateKey) throw missingKey(store);
  if (!(await publicHalfOf(privateKey))) throw damagedKey(store);
  return privateKey;
}

/** Anyone with the public key can encrypt. Only a master of this cluster has the key of its CA. */
function ownKeys({ place }: Session, store: Store, { cluster, keys }: BackupContents): OpenedBackup['keys'] {
  if (cluster.folder !== store.folder || cluster.region !== place.region || cluster.account !== place.account) {
    const { name, region, account } = cluster;
    throw new ForeignError(`It is of another cluster, named ${name}, in ${region} (account ${account}).`);
  }
  const ours = store.secrets?.clusterCaCert;
  if (!ours || !new X509Certificate(ours).raw.equals(new X509Certificate(keys['ca.crt'] ?? '').raw)) {
    throw new ForeignError("Its certificate authority is not the one in this cluster's records.");
  }
  try {
    return checkedKeys(keys);
  } catch (cause) {
    throw new ForeignError(`No master wrote it: ${messageOf(cause)}`, { cause });
  }
}

function refusal(cause: unknown, { id }: BackupObject, older: BackupObject | undefined): KubeUpError {
  if (cause instanceof NewerFormatError) {
    return new KubeUpError(`A newer kube-up wrote the backup ${id}. ${cause.message}`, {
      cause,
      remedy: 'Upgrade kube-up.',
    });
  }
  const isForeign = cause instanceof ForeignError || cause instanceof OtherKeyError;
  const detail = cause instanceof KubeUpError ? cause.message : `It cannot be read (${messageOf(cause)}).`;
  const next = older
    ? `Try the one before it: \`kube-up restore ${older.id}\`.`
    : 'There is no older one. `kube-up list backups` shows them all.';
  return new BadBackupError(`The backup ${id} is ${isForeign ? "not this cluster's" : 'damaged'}. ${detail}`, {
    cause,
    remedy: isForeign ? `${next} Find out who else can write to the bucket.` : next,
  });
}
