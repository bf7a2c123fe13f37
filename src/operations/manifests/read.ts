import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { addAbortSignal } from 'node:stream';
import { UsageError } from '../../base/errors.js';
import { SETTINGS_FILES } from '../../config/sources.js';
import { readTextFile, readTextStream } from '../../config/text-file.js';

export interface TextFile {
  readonly name: string;
  readonly text: string;
}

/** Files, the manifests in folders (not those in their subfolders), and stdin for `-`. */
export async function readInputs(paths: readonly string[], signal?: AbortSignal): Promise<TextFile[]> {
  const files: TextFile[] = [];
  for (const path of new Set(paths.flatMap(expandFolder))) {
    signal?.throwIfAborted();
    if (path === '-') files.push({ name: 'stdin', text: await readStdin('stdin', signal) });
    else files.push({ name: path, text: await readTextFile(path) });
  }
  return files;
}

export async function readStdin(what: string, signal?: AbortSignal): Promise<string> {
  if (process.stdin.isTTY) throw new UsageError(`Expected ${what} from a pipe or a file, but stdin is a terminal.`);
  try {
    return await readTextStream(signal ? addAbortSignal(signal, process.stdin) : process.stdin, what);
  } finally {
    signal?.throwIfAborted();
  }
}

function expandFolder(path: string): string[] {
  if (/^https?:\/\//.test(path)) {
    throw new UsageError(`${path} is a URL.`, { remedy: 'Download the file, read it, and give its path.' });
  }
  if (path === '-' || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const names = readdirSync(path).filter((name) => /^[^.].*\.(ya?ml|json)$/i.test(name) && !isOurs(name));
  if (names.length === 0) throw new UsageError(`The folder ${path} holds no .yaml, .yml or .json manifest.`);
  return names.sort().map((name) => join(path, name));
}

const isOurs = (name: string): boolean => SETTINGS_FILES.includes(name) || name === 'kube-up.schema.json';
