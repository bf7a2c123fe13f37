import { join } from 'node:path';
import { hostProblems, prepare } from '../../src/local/index.js';
import { OLDER_RELEASE } from '../../src/machines/index.js';
import { installFirstRelease } from '../../test/support/first-release-build.js';
import { installMirror } from '../../test/support/mirror.js';
import { installLocalStack } from './localstack.js';
import { cache, CONTEXT, installTestTools } from './tools.js';

export interface Host {
  /** Why only the unit suite can run here. */
  readonly obstacle: string | undefined;
  readonly hasRoot: boolean;
}

export interface Suite {
  /** Also its project in vitest.config.ts. */
  readonly name: string;
  /** Why this host cannot run it. */
  readonly obstacle: (host: Host) => Promise<string | undefined> | string | undefined;
  /** Whether it takes so long that it runs only when it is named. */
  readonly isLong?: boolean;
  /** Runs while the network is still there. It is given the words that pick test files. */
  readonly install?: (filters: readonly string[]) => Promise<unknown>;
}

export const LOCALSTACK_FOLDER = join(cache, 'localstack');

const needsLinux = ({ obstacle }: Host): string | undefined => obstacle;

async function needsLocalCloud({ obstacle, hasRoot }: Host): Promise<string | undefined> {
  if (obstacle) return obstacle;
  if (!hasRoot) return 'it needs root, or sudo';
  return (await hostProblems(process.env)).join(' ') || undefined;
}

async function installLocalCloud(): Promise<void> {
  await prepare(CONTEXT, { internet: true, kubernetes: OLDER_RELEASE.version });
  await installMirror(CONTEXT);
}

async function installDrills(filters: readonly string[]): Promise<void> {
  const path = 'test/e2e/first-release.drill.test.ts';
  if (filters.length === 0 || filters.some((filter) => path.includes(filter))) await installFirstRelease();
  await installLocalCloud();
}

let localStack: Promise<void> | undefined;

const installLocalStackOnce = (): Promise<void> =>
  (localStack ??= installTestTools().then((bin) => installLocalStack(join(bin, 'python'), LOCALSTACK_FOLDER)));

export const SUITES: readonly Suite[] = [
  { name: 'unit', obstacle: () => undefined },
  { name: 'cloud', obstacle: needsLinux, install: installTestTools },
  { name: 'api', obstacle: needsLinux, install: installTestTools },
  { name: 'localstack', obstacle: needsLinux, install: installLocalStackOnce },
  {
    name: 'e2e',
    obstacle: needsLocalCloud,
    install: () => Promise.all([installLocalStackOnce(), installLocalCloud()]),
  },
  { name: 'drill', obstacle: needsLocalCloud, isLong: true, install: installDrills },
];
