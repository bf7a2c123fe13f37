// A private S3 bucket of our own.
import type { BucketLocationConstraint, LifecycleRule } from '@aws-sdk/client-s3';
import { KubeUpError } from '../base/errors.js';
import { type Aws, type CallOptions, FAULT_PATIENCE_MS } from './client.js';
import { hasCode, isDenied, unless } from './errors.js';
import { tagList, type Tags, tagsFrom } from './tags.js';

/** Names are shared by all accounts, so each call says whose bucket it means. S3 refuses it on another's. */
export interface Bucket {
  readonly name: string;
  readonly account: string;
}

/** When S3 removes what lies under the prefix. 0 is never. */
export interface Expiry {
  readonly prefix: string;
  readonly days: number;
  /** With versioning on, how long it keeps a version that was replaced or has expired. */
  readonly formerVersionDays: number;
}

export interface BucketSetup {
  readonly tags: Tags;
  readonly isPrivate: boolean;
  /** Sorted by prefix. */
  readonly expiries: readonly Expiry[];
}

const MOST_EMPTYINGS = 1000;
/** What S3 may say of a single key, in a deletion that it otherwise carries out. */
const PASSING_FAULTS = ['InternalError', 'ServiceUnavailable', 'SlowDown'];
const NO_PUBLIC_ACCESS = {
  BlockPublicAcls: true,
  BlockPublicPolicy: true,
  IgnorePublicAcls: true,
  RestrictPublicBuckets: true,
};

export const named = ({ name, account }: Bucket): { Bucket: string; ExpectedBucketOwner: string } => ({
  Bucket: name,
  ExpectedBucketOwner: account,
});

export const isNoBucket = (error: unknown): boolean => hasCode(error, 'NoSuchBucket');
/** S3 makes one change to a bucket at a time. */
const isBusy = (error: unknown): boolean => hasCode(error, 'OperationAborted');
const ON_FRESH_BUCKET: CallOptions = { notYet: (error) => isNoBucket(error) || isBusy(error) };

/** False if another account has the name, or if S3 holds it back, as it may for hours after a deletion. */
export async function createBucket(aws: Aws, bucket: Bucket): Promise<boolean> {
  const LocationConstraint = aws.region as BucketLocationConstraint;
  const place = aws.region === 'us-east-1' ? {} : { CreateBucketConfiguration: { LocationConstraint } };
  try {
    await aws.call('s3:CreateBucket', { Bucket: bucket.name, ...place }, { notYet: isBusy });
    return true;
  } catch (error) {
    if (isBusy(error)) return (await findBucket(aws, bucket)) !== undefined;
    if (!hasCode(error, 'BucketAlreadyExists', 'BucketAlreadyOwnedByYou')) throw error;
    return hasCode(error, 'BucketAlreadyOwnedByYou');
  }
}

/** The names of the account's buckets in this region that start so. */
export async function bucketsNamed(aws: Aws, Prefix: string): Promise<string[]> {
  // A page holds 10,000.
  const { Buckets = [] } = await aws.call('s3:ListAllMyBuckets', { Prefix, BucketRegion: aws.region });
  // Emulators ignore the filters.
  return Buckets.flatMap(({ Name, BucketRegion = aws.region }) =>
    Name?.startsWith(Prefix) && BucketRegion === aws.region ? Name : [],
  );
}

export async function bucketTags(aws: Aws, bucket: Bucket, options?: CallOptions): Promise<Tags> {
  const read = aws.call('s3:GetBucketTagging', named(bucket), options);
  return tagsFrom((await unless((error) => hasCode(error, 'NoSuchTagSet'), read))?.TagSet);
}

/** Another account may take the name of a bucket that was deleted. S3 then denies or redirects each call. */
async function unlessGone<T>(aws: Aws, { name }: Bucket, work: Promise<T>): Promise<T | undefined> {
  try {
    return await unless(isNoBucket, work);
  } catch (error) {
    const mayBeTaken = isDenied(error) || hasCode(error, 'PermanentRedirect');
    const ours = mayBeTaken ? await unless(isDenied, bucketsNamed(aws, name)) : undefined;
    if (!ours || ours.includes(name)) throw error;
    return undefined;
  }
}

async function readSetup(aws: Aws, bucket: Bucket, options?: CallOptions): Promise<BucketSetup> {
  const isUnset = (error: unknown): boolean =>
    hasCode(error, 'NoSuchPublicAccessBlockConfiguration', 'NoSuchLifecycleConfiguration');
  const [tags, access, lifecycle] = await Promise.all([
    bucketTags(aws, bucket, options),
    unless(isUnset, aws.call('s3:GetBucketPublicAccessBlock', named(bucket), options)),
    unless(isUnset, aws.call('s3:GetLifecycleConfiguration', named(bucket), options)),
  ]);
  const blocks = Object.values(access?.PublicAccessBlockConfiguration ?? {}).filter(Boolean);
  const rules = (lifecycle?.Rules ?? []).filter(({ Status }) => Status === 'Enabled');
  return {
    tags,
    isPrivate: blocks.length === Object.keys(NO_PUBLIC_ACCESS).length,
    expiries: rules.map(toExpiry).sort((a, b) => a.prefix.localeCompare(b.prefix)),
  };
}

const toExpiry = ({ Filter, Expiration, NoncurrentVersionExpiration }: LifecycleRule): Expiry => ({
  prefix: Filter?.Prefix ?? '',
  days: Expiration?.Days ?? 0,
  formerVersionDays: NoncurrentVersionExpiration?.NoncurrentDays ?? 0,
});

const toRule = ({ prefix, days, formerVersionDays }: Expiry, index: number): LifecycleRule => ({
  ID: `kube-up-${index}`,
  Status: 'Enabled',
  Filter: { Prefix: prefix },
  Expiration: days ? { Days: days } : undefined,
  NoncurrentVersionExpiration: formerVersionDays ? { NoncurrentDays: formerVersionDays } : undefined,
});

/** Nothing, if the account has no such bucket. */
export const findBucket = (aws: Aws, bucket: Bucket): Promise<BucketSetup | undefined> =>
  unlessGone(aws, bucket, readSetup(aws, bucket));

/** Adds the tags, blocks public access, and makes these the only lifecycle rules. Reads may trail this by minutes. */
export async function setUpBucket(aws: Aws, bucket: Bucket, tags: Tags, expiries: readonly Expiry[]): Promise<void> {
  const found = await readSetup(aws, bucket, ON_FRESH_BUCKET);
  const ours = named(bucket);
  const Tagging = { TagSet: tagList({ ...found.tags, ...tags }) };
  await aws.call('s3:PutBucketTagging', { ...ours, Tagging }, ON_FRESH_BUCKET);
  // A new bucket is private already, and many organizations deny this call to everyone.
  if (!found.isPrivate) {
    const access = { ...ours, PublicAccessBlockConfiguration: NO_PUBLIC_ACCESS };
    await aws.call('s3:PutBucketPublicAccessBlock', access, ON_FRESH_BUCKET);
  }
  const LifecycleConfiguration = { Rules: expiries.map(toRule) };
  await aws.call('s3:PutLifecycleConfiguration', { ...ours, LifecycleConfiguration }, ON_FRESH_BUCKET);
}

/** With all that it holds, also if someone has turned versioning on. One that is gone is no error. */
export async function deleteBucket(aws: Aws, bucket: Bucket): Promise<void> {
  // An upload that was under way when its writer stopped may still land.
  const patienceWith = (error: unknown): number => (hasCode(error, 'BucketNotEmpty') ? FAULT_PATIENCE_MS : 0);
  const deletion = aws.retry(patienceWith, async () => {
    await empty(aws, bucket);
    await aws.call('s3:DeleteBucket', named(bucket), { notYet: isBusy });
  });
  await unlessGone(aws, bucket, deletion);
}

async function empty(aws: Aws, bucket: Bucket): Promise<void> {
  for (let pass = 0; pass < MOST_EMPTYINGS; pass++) {
    const { Versions = [], DeleteMarkers = [], IsTruncated } = await aws.call('s3:ListBucketVersions', named(bucket));
    const Objects = [...Versions, ...DeleteMarkers].map(({ Key, VersionId }) => ({ Key, VersionId }));
    if (Objects.length === 0) return;
    const { Errors } = await aws.call('s3:DeleteObjectVersion', { ...named(bucket), Delete: { Objects, Quiet: true } });
    const refused = Errors?.find(({ Code = '' }) => !PASSING_FAULTS.includes(Code));
    if (refused) {
      throw new KubeUpError(
        `S3 would not delete ${refused.Key} in ${bucket.name} (${refused.Code}: ${refused.Message})`,
        {
          remedy: 'The credentials need s3:DeleteObjectVersion, and no policy or lock of the bucket may forbid it.',
        },
      );
    }
    if (!IsTruncated) return;
  }
}
