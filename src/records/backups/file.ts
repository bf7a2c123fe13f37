// One backup: an age file, which holds a line of JSON and then etcd's snapshot, gzipped.
import { Decrypter, Encrypter } from 'age-encryption';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { ReadableStream } from 'node:stream/web';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import { KubeUpError } from '../../base/errors.js';
import { jsonIn } from '../../base/json.js';
import { checkedSnapshot } from './snapshot.js';

const FORMAT = 1;

const header = z.object({
  id: z.string(),
  takenAt: z.number(),
  /** `folder` is that of its records, and so tells it from an earlier cluster of the same name. */
  cluster: z.object({ name: z.string(), region: z.string(), account: z.string(), folder: z.string() }),
  kubernetes: z.string(),
  summary: z.object({
    fleets: z.array(z.object({ name: z.string(), namespace: z.string(), size: z.int() })),
    matches: z.int(),
    nodes: z.int(),
  }),
  keys: z.record(z.string(), z.string()),
});

export type BackupHeader = z.infer<typeof header>;

export interface BackupContents extends BackupHeader {
  /** Gzipped. */
  readonly snapshot: Buffer;
}

export class OtherKeyError extends KubeUpError {}
export class NewerFormatError extends KubeUpError {}

/** `recipient` is the public key. */
export async function* sealBackup(
  about: BackupHeader,
  gzipped: AsyncIterable<Buffer> | Iterable<Buffer>,
  recipient: string,
): AsyncGenerator<Uint8Array> {
  async function* plain(): AsyncGenerator<Uint8Array> {
    yield Buffer.from(`${JSON.stringify({ format: FORMAT, ...about })}\n`);
    yield* gzipped;
  }
  const encrypter = new Encrypter();
  encrypter.addRecipient(recipient);
  yield* await encrypter.encrypt(ReadableStream.from(plain()));
}

/** Throws unless every byte is as it was sealed, and the snapshot is whole. It does not say who sealed it. */
export async function unsealBackup(file: Buffer, privateKey: string): Promise<BackupContents> {
  const decrypter = new Decrypter();
  decrypter.addIdentity(privateKey);
  // It is asked only if the key does not fit.
  decrypter.addIdentity({ unwrapFileKey: () => Promise.reject(new OtherKeyError('It is encrypted to another key.')) });
  const { buffer, byteOffset, length } = await decrypter.decrypt(file);
  const plain = Buffer.from(buffer, byteOffset, length);
  const end = plain.indexOf('\n');
  const snapshot = plain.subarray(end + 1);
  const about = parseHeader(plain.toString('utf8', 0, end));
  await pipeline(Readable.from([snapshot]), createGunzip(), checkedSnapshot, async (chunks) => {
    for await (const chunk of chunks) void chunk;
  });
  return { ...about, snapshot };
}

function parseHeader(line: string): BackupHeader {
  // A parser's own message would quote the line, which holds keys.
  const format = jsonIn(line, z.object({ format: z.int() }))?.format ?? FORMAT;
  if (format > FORMAT) throw new NewerFormatError(`Its format is ${format}, and this kube-up reads ${FORMAT}.`);
  const data = jsonIn(line, header);
  if (!data) throw new KubeUpError('It does not start as a backup does.');
  return data;
}
