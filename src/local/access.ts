import { stat } from 'node:fs/promises';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import { execa } from 'execa';
import { MINUTE } from '../base/clock.js';
import { KubeUpError, UsageError } from '../base/errors.js';
import { foldersFrom } from '../base/folders.js';
import { reported } from '../base/progress.js';
import { notRunning, runningRecord } from './clouds.js';
import type { WorkContext } from './context.js';
import { insideMachine, runningMachines } from './daemon/inside.js';
import { runInHelper } from './helper.js';
import type { CloudRecord } from './record.js';
import { asRoot, obtainRoot } from './root.js';

async function recordWithMachines(name: string, env: NodeJS.ProcessEnv): Promise<CloudRecord> {
  const record = (await runningRecord(name, env)) ?? notRunning(name);
  if (record.site) return record;
  throw new KubeUpError(`The local cluster ${name} has no machines.`, { remedy: 'It was started with --no-machines.' });
}

/** Gives a container image to the cluster's machines, and to those that it gets later. */
export async function loadImage(name: string, file: string, context: WorkContext): Promise<void> {
  const path = resolve(file);
  await checkImageArchive(path);
  await recordWithMachines(name, context.env);
  await obtainRoot(context);
  const { state } = foldersFrom(context.env);
  await reported(context.progress, `Load ${file}`, () =>
    runInHelper({ kind: 'add-image', state, name, file: path }, context, { root: true }),
  );
}

async function checkImageArchive(path: string): Promise<void> {
  const remedy = 'Make one with `docker save IMAGE -o IMAGE.tar`, or with podman. It may be gzipped.';
  if (!(await stat(path).catch(() => undefined))?.isFile())
    throw new UsageError(`There is no file ${path}.`, { remedy });
  const listing = await execa('tar', ['--list', '--force-local', '--file', path], {
    reject: false,
    timeout: 10 * MINUTE,
  });
  if (listing.failed || !/^(\.\/)?(manifest|index)\.json$/m.test(listing.stdout)) {
    throw new UsageError(`${path} is not a whole archive of a container image.`, {
      remedy,
      output: listing.stderr || undefined,
    });
  }
}

/** Runs a command in a machine, or a shell if there is none, on our own standard streams. Returns its exit code. */
export async function shell(
  name: string,
  instanceId: string,
  command: readonly string[],
  context: WorkContext,
): Promise<number> {
  const record = await recordWithMachines(name, context.env);
  const running = await runningMachines(record);
  if (!running.includes(instanceId)) {
    throw new UsageError(`The local cluster ${name} has no running machine ${instanceId}.`, {
      remedy: running.length > 0 ? `These are running: ${running.join(', ')}.` : 'None is running.',
    });
  }
  await obtainRoot(context);
  const words = [`TERM=${context.env.TERM ?? 'dumb'}`, ...(command.length > 0 ? command : ['bash', '--login'])];
  const [program, ...args] = asRoot(insideMachine(record, instanceId, words));
  const { exitCode, signal } = await execa(program, args, { stdio: 'inherit', env: context.env, reject: false });
  return exitCode ?? (signal ? 128 + constants.signals[signal] : 1);
}
