import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { MINUTE } from '../../base/clock.js';
import { KubeUpError, messageOf } from '../../base/errors.js';
import { replaceFile } from '../../base/files.js';
import { foldersFrom } from '../../base/folders.js';
import { reported } from '../../base/progress.js';
import { anySignal } from '../../base/signals.js';
import type { WorkContext } from '../context.js';
import { withLock } from '../lock.js';
import { findProgram, run } from '../programs.js';
import { buildOnce, cacheEntry, isBuilt } from './cache.js';

export interface CondaPackages {
  readonly label: string;
  readonly packages: readonly string[];
}

export const MICROMAMBA_URL = `https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-${process.arch === 'arm64' ? 'aarch64' : '64'}`;

export const condaFolder = (cache: string, { label, packages }: CondaPackages): string =>
  cacheEntry(cache, label, packages);

const micromambaFolder = (cache: string): string => cacheEntry(cache, 'micromamba', [MICROMAMBA_URL]);

export function findMicromamba(env: NodeJS.ProcessEnv): string | undefined {
  const folder = micromambaFolder(foldersFrom(env).cache);
  return findProgram('micromamba', env.PATH) ?? (isBuilt(folder) ? join(folder, 'micromamba') : undefined);
}

/** Installs conda-forge packages in the cache, unless they are there, and returns the folder of their programs. */
export async function condaEnvironment(wanted: CondaPackages, { env, progress, signal }: WorkContext): Promise<string> {
  const { cache } = foldersFrom(env);
  const folder = condaFolder(cache, wanted);
  const install = async (): Promise<void> => {
    const micromamba = findMicromamba(env) ?? (await installMicromamba(cache, signal));
    const root = join(cache, 'local', 'conda');
    const flags = ['--yes', '--quiet', '--root-prefix', root, '--override-channels', '--channel', 'conda-forge'];
    const remedy = 'Check that this machine can reach conda-forge, then run the same command.';
    const create = (): Promise<string> =>
      run([micromamba, 'create', ...flags, '--prefix', folder, ...wanted.packages], {
        env,
        signal,
        remedy,
        withinMs: 30 * MINUTE,
      });
    // Environments share one folder of downloads.
    await withLock(`${root}.lock`, create, signal);
  };
  if (!isBuilt(folder)) await reported(progress, `Install ${wanted.label}`, () => buildOnce(folder, install, signal));
  return join(folder, 'bin');
}

async function installMicromamba(cache: string, signal?: AbortSignal): Promise<string> {
  const folder = micromambaFolder(cache);
  const program = join(folder, 'micromamba');
  await buildOnce(folder, () => downloadProgram(MICROMAMBA_URL, program, signal), signal);
  return program;
}

/** Saves a released program, if it matches the checksum that is published beside it. */
export async function downloadProgram(url: string, path: string, signal?: AbortSignal): Promise<void> {
  const remedy = 'Try again, or install micromamba yourself and put it on PATH.';
  const download = async (address: string): Promise<Buffer> => {
    try {
      const deadline = AbortSignal.timeout(10 * MINUTE);
      const reply = await fetch(address, { signal: anySignal(signal, deadline) });
      if (!reply.ok) throw new Error(`the server answered ${reply.status}`);
      return Buffer.from(await reply.arrayBuffer());
    } catch (cause) {
      signal?.throwIfAborted();
      throw new KubeUpError(`Could not download ${address}: ${messageOf(cause)}.`, { cause, remedy });
    }
  };
  const program = await download(url);
  const [expected] = (await download(`${url}.sha256`)).toString().split(/\s/);
  if (createHash('sha256').update(program).digest('hex') !== expected) {
    throw new KubeUpError(`${url} does not match its published checksum.`, { remedy });
  }
  await replaceFile(path, program, 0o755);
}
