import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A folder that goes when the running test ends. */
export async function temporaryFolder() {
  const folder = await mkdtemp(join(tmpdir(), 'kube-up-test-'));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

export async function temporaryFile(content: string | Uint8Array, name = 'file') {
  const path = join(await temporaryFolder(), name);
  await writeFile(path, content);
  return path;
}
