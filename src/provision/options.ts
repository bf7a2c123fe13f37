import type { Credentials, Login } from '../aws/index.js';
import type { Clock } from '../base/clock.js';
import type { Folders } from '../base/folders.js';
import type { Confirm, Progress } from '../base/progress.js';
import type { GivenSettings } from '../config/index.js';

export interface CommandOptions {
  /** Only what the user said. The rest comes from the cluster's stored settings. */
  readonly settings: GivenSettings;
  /** In place of the usual AWS variables and profiles. */
  readonly credentials?: Credentials;
  readonly login?: Login;
  readonly folders: Folders;
  readonly clock?: Clock;
  readonly signal?: AbortSignal;
  readonly progress?: Progress;
}

export interface ChangeOptions extends CommandOptions {
  /** Shown the plan, unless nothing would change. */
  readonly confirm: Confirm;
  readonly dryRun?: boolean;
}

export interface GrowOptions extends ChangeOptions {
  /** How many minions to add: one, unless `to` is given. */
  readonly count?: number;
  readonly to?: number;
  readonly group?: string;
}

export interface ShrinkOptions extends ChangeOptions {
  /** How many minions to remove: one, unless `to` or `nodes` is given. */
  readonly count?: number;
  readonly to?: number;
  readonly group?: string;
  /** Instance ids, or unique prefixes of them. */
  readonly nodes?: readonly string[];
  /** How long to wait for matches: 30 minutes. */
  readonly deadlineMs?: number;
  /** At the deadline, removes the minions with their matches. */
  readonly force?: boolean;
}

export interface DownOptions extends ChangeOptions {
  /** Goes ahead while matches run. */
  readonly force?: boolean;
  /** Nobody will read the question, so on real AWS the name must have been given. */
  readonly unattended?: boolean;
}
