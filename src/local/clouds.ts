import { existsSync } from 'node:fs';
import { mkdir, stat } from 'node:fs/promises';
import { MINUTE } from '../base/clock.js';
import { KubeUpError, UsageError } from '../base/errors.js';
import { readIfPresent } from '../base/files.js';
import { foldersFrom } from '../base/folders.js';
import { reported } from '../base/progress.js';
import { lastLines } from '../base/text.js';
import { done, notYet, waitFor } from '../base/wait.js';
import type { CloudOptions, LocalContext, WorkContext } from './context.js';
import { runInHelper } from './helper.js';
import { isAlive, ownNetworkNamespace } from './processes.js';
import {
  cloudFolder,
  type CloudRecord,
  cloudsFolder,
  logFile,
  namesIn,
  pointerFolder,
  POINTERS,
  recordsNamed,
} from './record.js';
import { isRoot, obtainRoot } from './root.js';
import { machineImage } from './setup/image.js';
import { motoProgram, prepare } from './setup/prepare.js';

export interface LocalCloud {
  readonly name: string;
  readonly endpoint: string;
  readonly credentials: { readonly accessKeyId: string; readonly secretAccessKey: string };
  readonly machines: boolean;
  /** The LocalStack that holds its records, which outlive it unless they are deleted. */
  readonly upstream?: string;
  /** The one that it was started with. */
  readonly region?: string;
}

export interface CloudSummary {
  readonly name: string;
  readonly running: boolean;
  readonly machines: boolean;
  readonly endpoint?: string;
}

type RunningRecord = CloudRecord & { readonly endpoint: string };

const isRunning = (record: CloudRecord): record is RunningRecord =>
  record.endpoint !== undefined && isAlive(record.daemon);

export async function runningRecord(name: string, env: NodeJS.ProcessEnv): Promise<RunningRecord | undefined> {
  return (await recordsNamed(foldersFrom(env).state, name)).find(isRunning);
}

export function notRunning(name: string): never {
  throw new KubeUpError(`No local cluster named ${name} is running.`, { remedy: 'Start it with `kube-up up`.' });
}

function cloudOf({ name, endpoint, site, upstream, region, networkNamespace }: RunningRecord): LocalCloud {
  if (networkNamespace !== ownNetworkNamespace()) {
    throw new KubeUpError(`The local cluster ${name} runs in another network namespace, which this one cannot reach.`, {
      remedy: 'Run the command where the cluster was started, or choose another --name.',
    });
  }
  const credentials = { accessKeyId: 'testing', secretAccessKey: 'testing' };
  return { name, endpoint, credentials, machines: site !== undefined, upstream, region };
}

export async function findCloud(name: string, env: NodeJS.ProcessEnv): Promise<LocalCloud | undefined> {
  const record = await runningRecord(name, env);
  return record && cloudOf(record);
}

export async function listClouds(env: NodeJS.ProcessEnv): Promise<CloudSummary[]> {
  const { state } = foldersFrom(env);
  const names = new Set([...(await namesIn(POINTERS)), ...(await namesIn(cloudsFolder(state)))]);
  return Promise.all(
    [...names].sort().map(async (name) => {
      // One that a newer release made is refused by name, and must not stop the commands for other clusters.
      const records = await recordsNamed(state, name).catch(() => []);
      const running = records.find(isRunning);
      const machines = (running ?? records[0])?.site !== undefined;
      return { name, running: running !== undefined, machines, endpoint: running?.endpoint };
    }),
  );
}

/** Finds the cluster's cloud, or installs what it needs and starts it. */
export async function startCloud(name: string, context: LocalContext, options: CloudOptions = {}): Promise<LocalCloud> {
  const record = (await runningRecord(name, context.env)) ?? (await startNew(name, context, options));
  refuseChange(record, options);
  return cloudOf(record);
}

function refuseChange({ name, site, upstream }: CloudRecord, wanted: CloudOptions): void {
  const refuse = (how: string): never => {
    throw new UsageError(`The local cluster ${name} was started ${how}, and that cannot change while it runs.`, {
      remedy: `Remove it with \`kube-up down\`, or choose another --name.`,
    });
  };
  if (wanted.machines === false && site) refuse('with machines');
  if (wanted.internet && site && !site.internet) refuse('without --internet');
  if (wanted.upstream && wanted.upstream !== upstream) refuse(upstream ? `on ${upstream}` : 'without --endpoint');
}

async function startNew(name: string, context: LocalContext, options: CloudOptions): Promise<RunningRecord> {
  const { machines = true, internet = false, upstream, region } = options;
  const { state, cache } = foldersFrom(context.env);
  await prepare(context, options);
  await mkdir(cloudsFolder(state), { recursive: true });
  const root = machines || (await belongsToRoot(state, name));
  if (root) await obtainRoot(context);
  return reported(context.progress, 'Local cloud', async (update) => {
    // An earlier cloud of this name left files that only root can clear.
    if (!machines && root && !isRoot()) await runInHelper({ kind: 'remove', state, name }, context, { root });
    const image = machines ? machineImage(cache) : undefined;
    const launch = { name, state, image, internet, upstream, region, moto: motoProgram(cache) };
    await runInHelper({ kind: 'launch', launch }, context, { root: machines });
    update('starting the emulator');
    return untilServing(name, context);
  });
}

function untilServing(name: string, { env, signal }: WorkContext): Promise<RunningRecord> {
  const remedy = `\`kube-up down\` removes what was started.`;
  return waitFor('the local cloud to start', { everyMs: 100, withinMs: 5 * MINUTE, signal, remedy }, async () => {
    const [record] = await recordsNamed(foldersFrom(env).state, name);
    if (record && isRunning(record)) return done(record);
    if (isAlive(record?.daemon)) return notYet('it does not serve yet');
    const log = record && (await readIfPresent(logFile(record)));
    throw new KubeUpError('The local cloud stopped while starting.', { output: lastLines(log ?? '', 20), remedy });
  });
}

async function belongsToRoot(state: string, name: string): Promise<boolean> {
  const folder = cloudFolder(state, name);
  return existsSync(pointerFolder(name)) || (existsSync(folder) && (await stat(folder)).uid === 0);
}

/** Removes a cloud in whatever state it is. False if there was nothing of it. */
export async function removeCloud(name: string, context: WorkContext): Promise<boolean> {
  const { state } = foldersFrom(context.env);
  if (![cloudFolder(state, name), pointerFolder(name)].some((folder) => existsSync(folder))) return false;
  const root = await belongsToRoot(state, name);
  if (root) await obtainRoot(context);
  await reported(context.progress, 'Remove the local cloud', () =>
    runInHelper({ kind: 'remove', state, name }, context, { root }),
  );
  return true;
}
