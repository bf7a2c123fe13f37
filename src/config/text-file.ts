import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { messageOf, systemCode, UsageError } from '../base/errors.js';
import { encodingOf } from '../base/text.js';
import { LIMITS } from './defaults.js';

const WHY_UNREADABLE: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
};

export const faultAt = (file: string, line: number, text: string, remedy?: string): UsageError =>
  new UsageError(`${file}:${line}: ${text}`, { remedy });

/** Reads a file as editors on any system save it, into text with plain line feeds. */
export function readTextFile(path: string, shownAs = path): Promise<string> {
  return readTextStream(createReadStream(path), shownAs);
}

export async function readTextStream(stream: AsyncIterable<Buffer>, name: string): Promise<string> {
  const parts: Buffer[] = [];
  let size = 0;
  try {
    for await (const part of stream) {
      parts.push(part);
      size += part.length;
      if (size > LIMITS.fileBytes) break;
    }
  } catch (cause) {
    const why = WHY_UNREADABLE[systemCode(cause) ?? ''] ?? messageOf(cause);
    throw new UsageError(`Cannot read ${name}: ${why}.`, { cause });
  }
  if (size > LIMITS.fileBytes) {
    throw new UsageError(`${name} is larger than the limit of ${LIMITS.fileBytes / 2 ** 20} MiB.`, {
      remedy: 'Split it into several files.',
    });
  }
  return decodeText(Buffer.concat(parts), name);
}

export function decodeText(bytes: Buffer, name: string): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding)
    .decode(bytes)
    .split(/(?<!\r)\r+\n|\r/)
    .join('\n')
    // Joining files leaves their byte order marks in the middle.
    .replace(/^\uFEFF+/gm, '');
  const damaged = encoding === 'utf-8' && !isUtf8(bytes);
  // An accent in a comment, saved in an old code page, harms nothing.
  const isUnreadable = (line: string): boolean =>
    line.includes('\0') || (damaged && line.includes('\uFFFD') && !line.trimStart().startsWith('#'));
  const bad = damaged || text.includes('\0') ? text.split('\n').findIndex(isUnreadable) : -1;
  if (bad >= 0) throw faultAt(name, bad + 1, 'this is neither UTF-8 nor UTF-16 text.', 'Save the file as UTF-8.');
  return text;
}
