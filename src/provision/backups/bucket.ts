// The bucket and the key that `up --backups` makes.
import { createHash, randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import * as cloud from '../../aws/index.js';
import { MINUTE } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import type { Settings } from '../../config/index.js';
import { tagsFor } from '../../machines/index.js';
import { HISTORY } from '../../records/backups/bucket.js';
import type { ClusterRecord } from '../../records/schemas.js';
import type { Store } from '../../records/store.js';
import { type Facts, type Finding, step, type StepContext, will } from '../graph/step.js';
import { records } from '../records.js';
import type { Session } from '../session.js';
import { damagedKey, ensureKey, keyParameterOf, missingKey, privateKeyIn } from './key.js';

type BackupsRecord = NonNullable<ClusterRecord['backups']>;

/** How long S3 may go on showing a bucket's former settings. */
const SETTLING_MS = 5 * MINUTE;

// Some accounts turn versioning on for every bucket. S3 would then keep, and bill, each backup for ever.
const EXPIRIES: readonly cloud.Expiry[] = [
  { prefix: '', days: 0, formerVersionDays: HISTORY.days },
  { ...HISTORY, formerVersionDays: 0 },
];

/** A bucket's name has 63 characters at most. */
export const bucketPrefixOf = (cluster: string): string => `kube-up-backups-${cluster.slice(0, 34)}-`;

const newBucketName = (cluster: string): string => bucketPrefixOf(cluster) + randomBytes(6).toString('hex');

const shapeOf = ({ tags }: Settings): string =>
  createHash('sha256')
    .update(JSON.stringify([EXPIRIES, Object.entries(tags).sort()]))
    .digest('hex')
    .slice(0, 16);

const isSetUp = ({ tags, isPrivate, expiries }: cloud.BucketSetup, settings: Settings): boolean =>
  isPrivate &&
  isDeepStrictEqual(expiries, EXPIRIES) &&
  Object.entries(tagsFor(settings)).every(([key, value]) => tags[key] === value);

/** If S3 could not be read, only a change of settings shows. */
function* reviewBucket({ store, settings, backups, machines }: Facts): Iterable<Finding> {
  const record = store.cluster?.backups;
  const hasSettled = Math.abs(machines.now - (record?.setUpAt ?? 0)) >= SETTLING_MS;
  const subject = record?.bucket ?? `${bucketPrefixOf(settings.name)}*`;
  const { setup } = backups?.bucket ?? {};
  if (!record || (backups?.bucket && !setup)) {
    const message = `The S3 bucket for backups, ${subject}, is missing.`;
    yield { code: 'resource-missing', subject, message, ...will('create', 'S3 bucket for backups') };
  } else if (record.madeFor !== shapeOf(settings) || (setup && hasSettled && !isSetUp(setup, settings))) {
    const what = `retention, tags and public access block of the S3 bucket ${subject}`;
    const message = `The ${what} are not as kube-up sets them.`;
    yield { code: 'resource-differs', subject, message, ...will('change', `The ${what}`) };
  }
}

function* reviewKey({ store, backups }: Facts): Iterable<Finding> {
  const subject = keyParameterOf(store);
  const recipient = store.cluster?.backups?.recipient;
  if (!recipient) {
    const message = 'The key for backups has not been made.';
    yield { code: 'backup-key-missing', subject, message, ...will('create', 'Key for backups, in SSM') };
  } else if (!privateKeyIn(store)) {
    const { message, remedy } = missingKey(store);
    const change = will('create', 'A new key for backups, which opens none of the earlier ones');
    yield { code: 'backup-key-missing', subject, message, remedy, ...change };
  } else if (backups && backups.recipient !== recipient) {
    const { message, remedy } = damagedKey(store);
    yield { code: 'backup-key-damaged', subject, message, remedy, tolerated: true };
  }
}

const explainRights = cloud.explainDenial(
  'Backups need a bucket in S3.',
  'Add the statements of docs/iam-policy.json whose names start with OnlyForBackups, or give --no-backups.',
);

/** S3 has no dry run, so one read stands for the rights that turning backups on needs. */
export async function checkMayUseS3({ aws }: Session, store: Store, { name, backups }: Settings): Promise<void> {
  if (backups && !store.cluster?.backups) await cloud.bucketsNamed(aws, bucketPrefixOf(name)).catch(explainRights);
}

/** Changes some fields of what the record says of backups. */
export function recordBackups(store: Store, fields: Partial<BackupsRecord>): Promise<void> {
  const backups = { ...store.cluster?.backups, ...fields };
  return store.update('cluster', { backups: { ...backups, bucket: cloud.required(backups.bucket, 'bucket') } });
}

async function makeBucket({ aws, clock, store, settings, place }: StepContext): Promise<void> {
  const claim = async (name: string): Promise<cloud.Bucket | undefined> => {
    // Stored first, so that `down` finds whatever comes of this.
    await recordBackups(store, { bucket: name, madeFor: undefined });
    const bucket = { name, account: place.account };
    return (await cloud.createBucket(aws, bucket)) ? bucket : undefined;
  };
  const stored = store.cluster?.backups?.bucket;
  const bucket = (stored ? await claim(stored) : undefined) ?? (await claim(newBucketName(place.name)));
  if (!bucket) throw new KubeUpError('S3 refused the name that was drawn for the bucket.');
  await cloud.setUpBucket(aws, bucket, tagsFor(settings), EXPIRIES);
  if (privateKeyIn(store)) await cloud.tagParameter(aws, keyParameterOf(store), tagsFor(settings));
  await recordBackups(store, { madeFor: shapeOf(settings), setUpAt: Math.floor(clock.now()) });
}

export const backupBucket = step({
  title: 'Bucket and key for backups',
  needs: { records },
  review: (facts) => (facts.settings.backups ? [...reviewBucket(facts), ...reviewKey(facts)] : []),
  async run(context) {
    const { store, settings } = context;
    if (!settings.backups) {
      if (store.cluster?.backups) await recordBackups(store, { madeFor: undefined, started: undefined });
      return;
    }
    const lacksKey = [...reviewKey(context)].some(({ change }) => change);
    // A new bucket has no backup, and a new key opens none.
    const isAfresh = lacksKey || (context.backups?.bucket && !context.backups.bucket.setup);
    if (isAfresh && store.cluster?.backups?.started) await recordBackups(store, { started: undefined });
    if ([...reviewBucket(context)].length > 0) await makeBucket(context).catch(explainRights);
    if (!lacksKey) return;
    await recordBackups(store, { recipient: undefined });
    await recordBackups(store, { recipient: await ensureKey(context, store, tagsFor(settings)) });
  },
});
