// What `down` does with backups.
import * as cloud from '../../aws/index.js';
import { SECOND } from '../../base/clock.js';
import { CLUSTER_TAG, tagsFor } from '../../machines/index.js';
import { pathOfCluster, type Store } from '../../records/store.js';
import type { Change, KeptBackups } from '../../reports/types.js';
import type { Session } from '../session.js';
import { bucketPrefixOf } from './bucket.js';
import { KEY_PARAMETER } from './key.js';

const LOOK_WITHIN_MS = 5 * SECOND;
// No cluster's name has a dot, so no later cluster reads or deletes these.
const KEPT_KEYS = pathOfCluster('kept.backups');

const keptKeyOf = (bucket: string): string => `${KEPT_KEYS}/${bucket}`;

/** One a line, as age reads them. A key can outlive the record that says which folder is the cluster's. */
const keysIn = ({ parameters }: Store): string =>
  parameters.flatMap(({ name, value }) => (name.endsWith(`/${KEY_PARAMETER}`) ? value : [])).join('\n');

/** Those with the cluster's tag, but for any that an earlier `down` has kept. */
async function searchBuckets(aws: cloud.Aws, { name, account }: Session['place']): Promise<string[]> {
  const named = await cloud.bucketsNamed(aws, bucketPrefixOf(name));
  if (named.length === 0) return [];
  const kept = (await cloud.parametersUnder(aws, KEPT_KEYS)).map((parameter) => parameter.name);
  const ours: string[] = [];
  for (const bucket of named.filter((one) => !kept.includes(keptKeyOf(one)))) {
    // Another cluster's may be closed to us, or have just gone.
    const tags = await cloud.bucketTags(aws, { name: bucket, account }).catch((error: unknown): cloud.Tags => {
      if (cloud.isDenied(error) || cloud.isNoBucket(error)) return {};
      throw error;
    });
    if (tags[CLUSTER_TAG] === name) ours.push(bucket);
  }
  return ours;
}

/** Only without the records is S3 asked, and then a refusal means none. */
export async function bucketsOf({ aws, place }: Session, { cluster }: Store): Promise<string[]> {
  if (cluster) return cluster.backups ? [cluster.backups.bucket] : [];
  return (await aws.with({ patienceMs: 0 }).briefly(LOOK_WITHIN_MS, (brief) => searchBuckets(brief, place))) ?? [];
}

export const keptAs = (store: Store, bucket: string): KeptBackups => ({
  bucket,
  keyParameter: keysIn(store) ? keptKeyOf(bucket) : null,
});

export const describeBucket = (bucket: string): string => `S3 bucket ${bucket}, with every backup`;

export function planToKeep({ bucket, keyParameter }: KeptBackups): Change {
  const key = keyParameter ? `move its key to the SSM parameter ${keyParameter}` : 'note that its key is lost';
  return { action: 'change', what: `Keep the S3 bucket ${bucket}, and ${key}` };
}

/** Copies the key to where it outlives the records. */
export async function keepBucket({ aws, place }: Session, store: Store, bucket: string): Promise<void> {
  const value = keysIn(store);
  if (!value) return;
  const parameter = { name: keptKeyOf(bucket), value, secret: true };
  const tags = tagsFor({ name: place.name, tags: store.cluster?.settings.tags ?? {} });
  if (!(await cloud.createParameter(aws, parameter, tags))) await cloud.overwriteParameter(aws, parameter);
}

/** No master may be running. */
export async function removeBucket({ aws, place }: Session, name: string): Promise<void> {
  const remedy = 'Add the statement OnlyForBackups of docs/iam-policy.json, or leave the bucket with --keep-backups.';
  await cloud
    .deleteBucket(aws, { name, account: place.account })
    .catch(cloud.explainDenial(`Could not delete the S3 bucket ${name}.`, remedy));
  // A `down --keep-backups` that did not finish may have left it.
  await cloud.deleteParameters(aws, [keptKeyOf(name)]);
}
