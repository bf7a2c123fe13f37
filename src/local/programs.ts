import { accessSync, constants } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { MINUTE } from '../base/clock.js';
import { KubeUpError } from '../base/errors.js';
import { lastLines, shellQuote } from '../base/text.js';

export const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

export type Command = readonly [program: string, ...args: string[]];

export function findProgram(name: string, path = SYSTEM_PATH): string | undefined {
  return path
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export interface RunOptions {
  readonly input?: string;
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly signal?: AbortSignal;
  readonly withinMs?: number;
  readonly remedy?: string;
  readonly onLine?: (line: string) => void;
}

/** Runs a program to its end and returns its standard output. A failure carries the end of what it printed. */
export async function run([program, ...args]: Command, options: RunOptions = {}): Promise<string> {
  const { input = '', cwd, env, signal, withinMs = 2 * MINUTE, remedy, onLine } = options;
  const child = execa(program, args, {
    input,
    cwd,
    env,
    cancelSignal: signal,
    timeout: withinMs,
    all: true,
    reject: false,
  });
  if (onLine) createInterface({ input: child.all }).on('line', (line) => line.trim() && onLine(line.trim()));
  const result = await child;
  signal?.throwIfAborted();
  if (!result.failed) return result.stdout;
  const command = [program, ...args].map(shellQuote).join(' ');
  throw new KubeUpError(`${command} ${result.timedOut ? 'took too long' : 'failed'}.`, {
    output: lastLines(result.all || (result.shortMessage ?? ''), 20),
    remedy,
  });
}

/** For removing what may be gone already. */
export async function attempt([program, ...args]: Command): Promise<void> {
  await execa(program, args, { stdio: 'ignore', timeout: MINUTE, reject: false });
}
