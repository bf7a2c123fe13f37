import { join } from 'node:path';
import { hostProblems, prepare } from '../../src/local/index.js';
import { installLocalStack } from './localstack.js';
import type { Isolation } from './offline.js';
import { cache, installTestTools } from './tools.js';

export interface Suite {
  /** Also its project in vitest.config.ts. */
  readonly name: string;
  /** Why this host cannot run it. */
  readonly obstacle: (isolation: Isolation) => Promise<string | undefined> | string | undefined;
  /** Runs while the network is still there. */
  readonly install?: () => Promise<unknown>;
}

export const LOCALSTACK_FOLDER = join(cache, 'localstack');

const needsNamespace = ({ obstacle }: Isolation): string | undefined => obstacle;

async function needsLocalCloud({ obstacle, hasRoot }: Isolation): Promise<string | undefined> {
  if (obstacle ?? !hasRoot) return obstacle ?? 'it needs root, or sudo';
  return (await hostProblems(process.env)).join(' ') || undefined;
}

async function installLocalCloud(): Promise<void> {
  await prepare({ env: process.env, progress: () => {}, confirm: () => Promise.resolve(true) }, { internet: true });
}

export const SUITES: readonly Suite[] = [
  { name: 'unit', obstacle: () => undefined },
  { name: 'cloud', obstacle: needsNamespace, install: installTestTools },
  { name: 'api', obstacle: needsNamespace, install: installTestTools },
  {
    name: 'localstack',
    obstacle: needsNamespace,
    install: async () => installLocalStack(join(await installTestTools(), 'python'), LOCALSTACK_FOLDER),
  },
  { name: 'e2e', obstacle: needsLocalCloud, install: () => Promise.all([installTestTools(), installLocalCloud()]) },
];
