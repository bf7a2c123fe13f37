import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { KubeUpError } from '../base/errors.js';
import { lastLines } from '../base/text.js';
import type { WorkContext } from './context.js';
import { asRoot, helperCommand } from './root.js';
import type { Failure, Request, Task } from './tasks.js';

interface TaskOptions {
  readonly root: boolean;
  readonly onLine?: (line: string) => void;
}

/** Has a second process do one task, so that the CLI itself never needs to be root. */
export async function runInHelper(
  task: Task,
  { env, signal }: WorkContext,
  { root, onLine }: TaskOptions,
): Promise<void> {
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
