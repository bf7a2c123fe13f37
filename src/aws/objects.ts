// The objects in an S3 bucket.
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { type Bucket, named } from './buckets.js';
import { type Aws, FAULT_PATIENCE_MS } from './client.js';
import { AwsError, hasCode, isThrottled, isUncertain, required, unless } from './errors.js';

export interface Upload {
  /** Called for each attempt. */
  readonly open: () => Readable;
  readonly bytes: number;
  /** In base64. S3 stores nothing that differs from it. */
  readonly sha256: string;
  readonly metadata: Readonly<Record<string, string>>;
}

/** The size of each object, by its key. */
export async function listObjects(aws: Aws, bucket: Bucket): Promise<Map<string, number>> {
  const sizes = new Map<string, number>();
  let ContinuationToken: string | undefined;
  do {
    const page = await aws.call('s3:ListBucket', { ...named(bucket), ContinuationToken });
    for (const { Key, Size = 0 } of page.Contents ?? []) sizes.set(required(Key, 'key'), Size);
    ContinuationToken = page.NextContinuationToken;
  } while (ContinuationToken);
  return sizes;
}

/** A stream cannot be sent or read twice, so a transfer is repeated as a whole. */
function transfer<T>(aws: Aws, attempt: (once: Aws) => Promise<T>): Promise<T> {
  const mayPass = (error: unknown): boolean =>
    isThrottled(error) || isUncertain(error) || hasCode(error, 'RequestTimeout', 'ConditionalRequestConflict');
  return aws.retry(
    (error) => (mayPass(error) ? FAULT_PATIENCE_MS : 0),
    () => attempt(aws.with({ patienceMs: 0 })),
  );
}

/**
 * With `onlyNew` it leaves an object of that key as it is, which a repeat after a lost reply also finds.
 * Only the signal ends a large upload: the SDK sends it on a connection of its own, which outlasts `close`.
 */
export function putObject(
  aws: Aws,
  bucket: Bucket,
  Key: string,
  upload: Upload,
  { onlyNew = false } = {},
): Promise<void> {
  const { bytes: ContentLength, sha256: ChecksumSHA256, metadata: Metadata } = upload;
  const input = {
    ...named(bucket),
    Key,
    ContentLength,
    ChecksumSHA256,
    Metadata,
    ...(onlyNew && { IfNoneMatch: '*' }),
  };
  return transfer(aws, async (once) => {
    const Body = upload.open();
    const put = once.call('s3:PutObject', { ...input, Body }, { isAbortable: true }).finally(() => Body.destroy());
    await unless((error) => hasCode(error, 'PreconditionFailed'), put);
  });
}

interface Download {
  readonly body: Buffer;
  readonly metadata: Readonly<Record<string, string>>;
}

/** Nothing, if there is no such object. */
export function getObject(aws: Aws, bucket: Bucket, Key: string, Range?: string): Promise<Download | undefined> {
  const download = transfer(aws, async (once) => {
    const { Body, Metadata = {} } = await once.call('s3:GetObject', { ...named(bucket), Key, Range });
    const body = await buffer(Body as Readable).catch((cause: unknown) => {
      aws.manner.signal?.throwIfAborted();
      throw new AwsError('s3:GetObject', cause);
    });
    return { body, metadata: Metadata };
  });
  return unless((error) => hasCode(error, 'NoSuchKey'), download);
}

/** It asks for one byte, since the refusal of a HEAD request gives no reason. An empty object has none to give. */
export async function metadataOf(aws: Aws, bucket: Bucket, key: string): Promise<Download['metadata'] | undefined> {
  return (await unless((error) => hasCode(error, 'InvalidRange'), getObject(aws, bucket, key, 'bytes=0-0')))?.metadata;
}
