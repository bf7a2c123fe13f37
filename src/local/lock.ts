import { once } from 'node:events';
import { execa } from 'execa';
import { KubeUpError } from '../base/errors.js';

const LONGEST_WAIT_SECONDS = 3600;

/**
 * Runs `work` while holding the kernel's lock on a file or folder. The holder is a child that ends when our pipe to it
 * closes, so a killed process leaves no stale lock.
 */
export async function withLock<T>(path: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const holder = execa('flock', ['--wait', String(LONGEST_WAIT_SECONDS), path, 'sh', '-c', 'echo; exec cat'], {
    reject: false,
  });
  try {
    const held = await Promise.race([
      once(holder.stdout, 'data', { signal }).then(() => true),
      holder.then(() => false),
    ]);
    if (!held) {
      throw new KubeUpError(`Could not lock ${path}.`, {
        output: (await holder).stderr,
        remedy: 'If another kube-up is at work, let it finish.',
      });
    }
    return await work();
  } finally {
    holder.stdin.end();
    holder.kill();
  }
}
