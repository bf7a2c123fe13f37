import type { SettingKey } from '../config/catalog.js';
import type { LoadedSettings } from '../config/sources.js';
import type { OperationContext } from '../operations/context.js';
import type { Flag, Flags } from './flags.js';
import type { CommandHints } from './hints.js';
import type { Results } from './results.js';
import type { Paint } from './views/paint.js';

/** Everything here is loaded for --help, so `run` imports what it needs when it is called. */
export interface Command<Name extends keyof Results = keyof Results> {
  /** With its parent, if it has one: `local shell`. */
  readonly name: Name;
  readonly alias?: string;
  /** As in a usage line: `<fleet> [count]`. */
  readonly operands?: string;
  readonly summary: string;
  readonly flags?: Readonly<Record<string, Flag>>;
  /** The settings that it takes as flags, beyond those that pick a cluster. True means all. */
  readonly takesSettings?: true | readonly SettingKey[];
  /** Resolves to the exit code. None means success. */
  run(session: CliSession<Results[Name]>, operands: readonly string[]): Promise<number | void>;
}

/** What a running command works with. It is also the context of its operations. */
export interface CliSession<Result = unknown> extends OperationContext {
  readonly signal: AbortSignal;
  readonly flags: Flags;
  readonly sources: LoadedSettings['sources'];
  /** The variables of every flag of every command. */
  readonly flagVariables: readonly string[];
  readonly hints: CommandHints;
  /** Colours for stdout. */
  readonly paint: Paint;
  /** Prints a result on stdout: the value with --json, and otherwise the lines. */
  print(value: Result, lines: () => readonly string[]): void;
  /** Prints one more of many results: with --json, each is a line of its own. Once nobody reads, the program ends. */
  printNext(value: Result, lines: () => readonly string[]): void;
}

export const EXIT = { done: 0, failed: 1, usage: 2 } as const;

export const GLOBAL_FLAGS: Readonly<Record<string, Flag>> = {
  kubeconfig: { value: 'file', about: 'reach the cluster with this file from access grant, and not through AWS' },
  config: { value: 'file', about: 'the settings file', fallback: 'kube-up.yaml' },
  yes: { short: 'y', about: 'answer yes to every question' },
  json: { about: 'print the result as JSON' },
  verbose: { short: 'v', about: 'also show each AWS call with its request id, and the causes of errors' },
};

export const DRY_RUN: Flag = { about: 'show what would happen, and change nothing' };
export const NAMESPACE: Flag = { short: 'n', value: 'name', about: 'the Kubernetes namespace', fallback: 'default' };
export const ANY_NAMESPACE: Flag = { short: 'n', value: 'name', about: 'look only in this namespace' };
export const FILES: Flag = {
  short: 'f',
  value: 'path',
  many: true,
  about: 'a manifest, a folder of them, or - for stdin',
};
export const WAIT_FLAGS: Readonly<Record<string, Flag>> = {
  wait: { about: 'follow the rollout until it is done' },
  timeout: { value: 'duration', about: 'how long --wait waits', fallback: '10m' },
};
export const DEADLINE_FLAGS: Readonly<Record<string, Flag>> = {
  deadline: { value: 'duration', about: 'how long to wait for matches', fallback: '30m' },
  force: { about: 'at the deadline, end the matches that still run' },
};
export const NO_MACHINES: Flag = { about: 'keep only the records of the local cloud: nothing boots, and no root' };
