// The public functions' arguments.
import type { Confirm, Progress } from '../base/progress.js';
import type { SettingsInput, Target } from '../config/settings.js';

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

export interface StatusOptions extends Partial<Target> {
  /** When absent, the AWS SDK finds them as usual. */
  readonly credentials?: Credentials;
  /** Asked for the code of the device with this serial number, if the profile has `mfa_serial`. */
  readonly mfaCode?: (serial: string) => Promise<string>;
  /** Where files such as the kubeconfig go. When absent, `KUBE_UP_HOME`, else the XDG folders. */
  readonly home?: string;
  readonly onProgress?: Progress;
  readonly signal?: AbortSignal;
}

export interface ChangeOptions extends StatusOptions {
  /** Shown the plan before anything is installed, paid for or deleted. When absent, the answer is yes. */
  readonly confirm?: Confirm;
  /** Returns the plan and changes nothing. */
  readonly dryRun?: boolean;
}

export interface UpOptions extends ChangeOptions, SettingsInput {
  /** With `local`: false keeps only the records, and needs no root. */
  readonly machines?: boolean;
  /** With `local`: gives the machines a way out, to pull images. */
  readonly internet?: boolean;
}

export interface GrowOptions extends ChangeOptions {
  /** How many minions to add or remove. One, unless `to` is given. */
  readonly count?: number;
  /** The size that the group should end with. */
  readonly to?: number;
  readonly group?: string;
}

export interface ShrinkOptions extends GrowOptions {
  /** The minions to remove, by id or unique prefix. */
  readonly nodes?: readonly string[];
  /** How long to wait for matches to end. */
  readonly deadlineMs?: number;
  /** Ends the matches that still run at the deadline. */
  readonly force?: boolean;
}

export interface DownOptions extends ChangeOptions {
  /** Goes ahead although matches are running, or cannot be seen. */
  readonly force?: boolean;
}
