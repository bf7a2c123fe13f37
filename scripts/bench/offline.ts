// A benchmark installs what it needs, then runs itself again in a network namespace with no route out.
import { delimiter } from 'node:path';
import { findIsolation, runOffline } from '../test/offline.js';
import { cache, TOOLS_FOLDER } from '../test/tools.js';

const INSIDE = 'KUBE_UP_BENCH_INSIDE';

export interface OfflineOptions {
  /** Runs first, while there is still a network. It may return more variables for the benchmark. */
  readonly install: () => Promise<Record<string, string> | void>;
  readonly needsRoot?: boolean;
}

/** Runs the benchmark there, with the same arguments, dummy credentials and the tests' programs on PATH. */
export async function benchmarkOffline(
  { install, needsRoot = false }: OfflineOptions,
  benchmark: () => Promise<void>,
): Promise<void> {
  if (process.env[INSIDE]) return benchmark();
  const isolation = await findIsolation(needsRoot);
  const obstacle = isolation.obstacle ?? (needsRoot && !isolation.hasRoot ? 'it needs root' : undefined);
  if (obstacle) throw new Error(`This benchmark cannot run: ${obstacle}.`);
  const variables = {
    PATH: `${TOOLS_FOLDER}${delimiter}${process.env.PATH}`,
    KUBE_UP_CACHE: cache,
    [INSIDE]: 'true',
    ...(await install()),
  };
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  if (!(await runOffline(isolation, again, variables))) process.exitCode = 1;
}
