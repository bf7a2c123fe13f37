import { execa } from 'execa';
import { KubeUpError } from '../base/errors.js';
import { packagePath } from '../base/package-files.js';
import type { WorkContext } from './context.js';
import type { Command } from './programs.js';

export const isRoot = (): boolean => process.getuid?.() === 0;

/** Node is named by its path, since root's PATH may hold another or none. */
export const helperCommand = (mode: 'task' | 'serve'): Command => [
  process.execPath,
  packagePath('dist', 'local-cloud.js'),
  mode,
];

export const asRoot = (command: Command): Command => (isRoot() ? command : ['sudo', '--', ...command]);

/** Lets sudo ask for its password now, while no spinner is drawing over the prompt. */
export async function obtainRoot({ env, progress, signal }: WorkContext): Promise<void> {
  if (isRoot()) return;
  const options = { env, reject: false, cancelSignal: signal } as const;
  if (!(await execa('sudo', ['--non-interactive', 'true'], options)).failed) return;
  progress({ kind: 'notice', text: 'Local machines need root, so sudo will ask for your password.' });
  const { failed, stderr } = await execa('sudo', ['true'], options);
  signal?.throwIfAborted();
  if (failed) {
    throw new KubeUpError('Local machines need root, and sudo did not give it.', {
      output: stderr,
      remedy:
        'Run this in a terminal, as a user who may use sudo. With --no-machines only the emulator runs, without root.',
    });
  }
}
