// A script installs what it needs, then runs itself again in a network namespace with no route out.
import { delimiter } from 'node:path';
import { findIsolation, runOffline } from './offline.js';
import { cache, TOOLS_FOLDER } from './tools.js';

const INSIDE = 'KUBE_UP_SCRIPT_INSIDE';

interface Needs {
  /** Runs first, while there is still a network. */
  readonly install: () => Promise<unknown>;
  readonly needsRoot?: boolean;
}

/** Does the work there, with the same arguments, dummy credentials and the tests' programs on PATH. */
export async function offlineScript({ install, needsRoot = false }: Needs, work: () => Promise<void>): Promise<void> {
  if (process.env[INSIDE]) return work();
  const isolation = await findIsolation(needsRoot);
  const obstacle = isolation.obstacle ?? (needsRoot && !isolation.hasRoot ? 'it needs root' : undefined);
  if (obstacle) throw new Error(`This script cannot run: ${obstacle}.`);
  await install();
  const variables = { PATH: `${TOOLS_FOLDER}${delimiter}${process.env.PATH}`, KUBE_UP_CACHE: cache, [INSIDE]: 'true' };
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  if (!(await runOffline(isolation, again, variables))) process.exitCode = 1;
}
