import { execa } from 'execa';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { foldersFrom } from '../../src/base/folders.js';
import { packagePath } from '../../src/base/package-files.js';
import { buildOnce, cacheEntry } from '../../src/local/setup/cache.js';
import { condaFolder } from '../../src/local/setup/conda.js';
import { KUBERNETES, machineImage } from '../../src/local/setup/image.js';
import { MOTO } from '../../src/local/setup/prepare.js';

/** The folder of the guests' kernel and disk. Building it needs the network, and the local cloud's own image. */
export async function guestImage(env: NodeJS.ProcessEnv): Promise<string> {
  const { cache } = foldersFrom(env);
  const { system, software } = machineImage(cache);
  const script = packagePath('scripts', 'qemu', 'build-guest.sh');
  const inputs = [join(software, 'containerd'), system, condaFolder(cache, MOTO), condaFolder(cache, KUBERNETES)];
  const image = cacheEntry(cache, 'qemu-guest', [readFileSync(script, 'utf8'), ...inputs]);
  await buildOnce(image, () => execa('unshare', ['--mount', 'bash', script, image, ...inputs], { stdio: 'inherit' }));
  return image;
}
