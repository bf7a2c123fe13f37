import type { LoadedSettings } from '../config/sources.js';
import type { OperationContext } from '../operations/context.js';
import type { Flags } from './flags.js';
import type { CommandHints } from './hints.js';
import type { Paint } from './views/paint.js';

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
