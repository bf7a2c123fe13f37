import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { withLock } from '../lock.js';

/** A folder named by all that goes into it. It never changes once built, so running clusters can rely on it. */
export function cacheEntry(cache: string, label: string, inputs: readonly string[]): string {
  const key = createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 12);
  return join(cache, 'local', `${label}-${key}`);
}

// The mark lies beside the folder, which may be root's alone.
export const isBuilt = (entry: string): boolean => existsSync(`${entry}.built`) && existsSync(entry);

/** Has `build` make the folder, unless another run has done so or is doing so. */
export async function buildOnce(entry: string, build: () => Promise<unknown>, signal?: AbortSignal): Promise<void> {
  if (isBuilt(entry)) return;
  await mkdir(dirname(entry), { recursive: true });
  const buildIfMissing = async (): Promise<void> => {
    if (isBuilt(entry)) return;
    await rm(`${entry}.built`, { force: true });
    await rm(entry, { recursive: true, force: true });
    await build();
    await writeFile(`${entry}.built`, '');
  };
  await withLock(`${entry}.lock`, buildIfMissing, signal);
}
