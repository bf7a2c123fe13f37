// The first release, built from this repository's history into the cache.
import { execa } from 'execa';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { foldersFrom } from '../../src/base/folders.js';
import { packagePath } from '../../src/base/package-files.js';
import { buildOnce, cacheEntry } from '../../src/local/setup/cache.js';

const COMMIT = 'c7da22457ac1e93a0e92051077f1c3bc542b096a';

/** The folder with its files and its dist/. */
export const FIRST_RELEASE = cacheEntry(foldersFrom(process.env).cache, 'first-release', [COMMIT]);

async function build(): Promise<void> {
  const git = execa({ cwd: packagePath() });
  if ((await git({ reject: false })`git cat-file -e ${COMMIT}`).failed) {
    throw new Error(
      `This copy lacks the commit ${COMMIT.slice(0, 7)}, which the drill builds. ` +
        'Use a clone with the whole history: `git fetch --unshallow` completes a shallow one.',
    );
  }
  await mkdir(FIRST_RELEASE);
  await git({ buffer: false })`git archive ${COMMIT}`.pipe`tar -x -C ${FIRST_RELEASE}`;
  await execa({ cwd: FIRST_RELEASE })`npm ci --ignore-scripts --include=dev`;
  await execa({ cwd: FIRST_RELEASE })`npm run build`;
  await rm(join(FIRST_RELEASE, 'node_modules'), { recursive: true });
}

/** Also builds the machine image of its own local cloud. It needs the network the first time. */
export async function installFirstRelease(): Promise<void> {
  await buildOnce(FIRST_RELEASE, build);
  await execa({ cwd: FIRST_RELEASE, stderr: 'inherit' })`${process.execPath} dist/cli.js local prepare --yes`;
}
