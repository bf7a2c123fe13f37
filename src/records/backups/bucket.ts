// Where backups lie in their bucket. Each is written twice: under its id, where it expires, and as the newest, which never does.
import { type Aws, type Bucket, listObjects, metadataOf, putObject, type Upload } from '../../aws/index.js';

export const HISTORY = { prefix: 'backups/', days: 7 };
export const NEWEST_KEY = 'newest.age';

const ID = /^(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)-(\d{3})$/;

export interface BackupObject {
  readonly id: string;
  readonly key: string;
  readonly bytes: number;
}

/** Ids sort as their times do. */
export const backupIdAt = (time: number): string =>
  new Date(time).toISOString().replace(/[-:Z]/g, '').replace(/[T.]/g, '-');

/** NaN, if it is no id. */
export const timeOfBackup = (id: string): number =>
  ID.test(id) ? Date.parse(id.replace(ID, '$1-$2-$3T$4:$5:$6.$7Z')) : NaN;

const isId = (text: string): boolean => !Number.isNaN(timeOfBackup(text));

const keyOfBackup = (id: string): string => `${HISTORY.prefix}${id}.age`;

/** The copy that lasts goes first, so that no backup which expires is ever newer than it. */
export async function storeBackup(aws: Aws, bucket: Bucket, id: string, file: Omit<Upload, 'metadata'>): Promise<void> {
  const upload = { ...file, metadata: { id } };
  await putObject(aws, bucket, NEWEST_KEY, upload);
  await putObject(aws, bucket, keyOfBackup(id), upload, { onlyNew: true });
}

export async function newestBackupId(aws: Aws, bucket: Bucket): Promise<string | undefined> {
  const { id = '' } = (await metadataOf(aws, bucket, NEWEST_KEY)) ?? {};
  return isId(id) ? id : undefined;
}

/** Newest first. Whatever else the bucket holds is passed over. */
export async function findBackups(aws: Aws, bucket: Bucket): Promise<BackupObject[]> {
  const sizes = await listObjects(aws, bucket);
  const found = [...sizes].flatMap(([key, bytes]) => {
    const id = key.slice(HISTORY.prefix.length, key.lastIndexOf('.'));
    return isId(id) && key === keyOfBackup(id) ? { id, key, bytes } : [];
  });
  const bytes = sizes.get(NEWEST_KEY);
  const id = bytes && (await newestBackupId(aws, bucket));
  if (id && !sizes.has(keyOfBackup(id))) found.push({ id, key: NEWEST_KEY, bytes });
  return found.sort((a, b) => b.id.localeCompare(a.id));
}
