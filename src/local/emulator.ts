import { realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { MINUTE, systemClock } from '../base/clock.js';
import { KubeUpError } from '../base/errors.js';
import { packagePath } from '../base/package-files.js';
import { lastLines } from '../base/text.js';
import { done, notYet, waitFor } from '../base/wait.js';
import { findProgram } from './programs.js';

export interface EmulatorOptions {
  /** `moto_server`, by its path or on PATH. The Python beside it is the one that has moto. */
  readonly program: string;
  /** Whom to run it as, if this process is root. */
  readonly user?: { readonly uid: number; readonly gid: number };
  /** Told if the emulator ends by itself after it has started. */
  readonly onExit?: (error: KubeUpError) => void;
}

export interface Emulator {
  readonly endpoint: string;
  readonly pid: number;
  close(): Promise<void>;
}

const KEPT_OUTPUT = 8192;

/** Starts moto on a free loopback port, as a child of this process. Its records live in its memory alone. */
export async function startEmulator({ program, user, onExit }: EmulatorOptions): Promise<Emulator> {
  const path = await realpath(findProgram(program, process.env.PATH) ?? program).catch(() => program);
  const child = execa(join(dirname(path), 'python3'), ['-I', packagePath('templates', 'local', 'emulator.py')], {
    ...user,
    stdin: 'ignore',
    all: true,
    buffer: false,
    reject: false,
    // The user's own AWS, moto and Python settings must not reach it.
    extendEnv: false,
    env: {
      PATH: process.env.PATH,
      AWS_EC2_METADATA_DISABLED: 'true',
      // Over a thousand images that nobody can boot, and a second's work for each region.
      MOTO_EC2_LOAD_DEFAULT_AMIS: 'false',
      MOTO_DISABLE_GLOBAL_CORS: 'true',
    },
  });
  let output = '';
  child.all.on('data', (chunk: Buffer) => (output = (output + chunk.toString()).slice(-KEPT_OUTPUT)));

  const gone = new AbortController();
  const ended = child.then(({ shortMessage = 'it exited' }) => {
    const error = new KubeUpError(`The EC2 emulator stopped: ${shortMessage}`, { output: lastLines(output, 15) });
    gone.abort(error);
    return error;
  });
  let closing = false;
  const close = async (): Promise<void> => {
    closing = true;
    child.kill('SIGKILL');
    await ended;
  };

  try {
    const wait = { clock: systemClock, everyMs: 50, withinMs: 2 * MINUTE, signal: gone.signal };
    const started = await waitFor('the EC2 emulator to listen', wait, () => {
      const endpoint = /Serving at (http:\/\/127\.0\.0\.1:\d+)\s/.exec(output)?.[1];
      return endpoint && child.pid ? done({ endpoint, pid: child.pid }) : notYet(lastLines(output, 1) || 'no output');
    });
    void ended.then((error) => closing || onExit?.(error));
    return { ...started, close };
  } catch (error) {
    await close();
    throw error;
  }
}
