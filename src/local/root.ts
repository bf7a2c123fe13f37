import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { KubeUpError } from '../base/errors.js';
import { packagePath } from '../base/package-files.js';
import { lastLines } from '../base/text.js';
import type { WorkContext } from './context.js';
import type { Command } from './programs.js';
import type { Failure, Request, Task } from './tasks.js';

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

interface TaskOptions {
  readonly root: boolean;
  readonly onLine?: (line: string) => void;
}

/** Has a second process do one task, so that the CLI itself never needs to be root. */
export async function perform(task: Task, { env, signal }: WorkContext, { root, onLine }: TaskOptions): Promise<void> {
  const [program, ...args] = root ? asRoot(helperCommand('task')) : helperCommand('task');
  // sudo drops these, and a proxy's address may hold a password, so they go by standard input.
  const proxies = Object.fromEntries(Object.entries(env).filter(([name]) => /^(https?|no)_proxy$/i.test(name)));
  const input = JSON.stringify({ task, proxies } satisfies Request);
  const helper = execa(program, args, { input, env, cancelSignal: signal, reject: false });
  if (onLine) createInterface({ input: helper.stderr }).on('line', onLine);
  const { failed, stdout, stderr, shortMessage } = await helper;
  signal?.throwIfAborted();
  if (!failed) return;
  if (!stdout.startsWith('{')) {
    throw new KubeUpError("The local cloud's helper failed.", {
      output: lastLines(stderr || (shortMessage ?? ''), 20),
    });
  }
  const { message, ...details } = JSON.parse(stdout) as Failure;
  throw new KubeUpError(message, details);
}
