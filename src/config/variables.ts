import { join } from 'node:path';
import { isFile } from '../base/files.js';
import { didYouMean, nearest } from '../base/nearest.js';
import { parseEnvFile } from './env-file.js';
import { faultAt, readTextFile } from './text-file.js';

export interface Variable {
  readonly value: string;
  /** Where it was set, for people. */
  readonly place: string;
}

export interface Variables {
  readonly environment: ReadonlyMap<string, Variable>;
  readonly envFile: ReadonlyMap<string, Variable>;
  readonly warnings: readonly string[];
}

const ENV_FILE = '.env';
const NEVER_FROM_A_FILE = ['KUBE_UP_YES', 'KUBE_UP_FORCE'];
export const FOLDER_VARIABLES = ['KUBE_UP_HOME', 'KUBE_UP_CACHE'];
const IDENTITY_VARIABLES = ['AWS_PROFILE', 'AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY', 'AWS_SESSION_TOKEN'];

/** Reads the environment and .env. An empty variable counts as unset. `flags` are the variables that flags have. */
export async function readVariables(env: NodeJS.ProcessEnv, cwd: string, flags: readonly string[]): Promise<Variables> {
  const known = [...flags, ...FOLDER_VARIABLES];
  const warnings: string[] = [];

  const environment = new Map<string, Variable>();
  for (const [name, value] of Object.entries(env)) {
    if (!value) continue;
    environment.set(name, { value, place: name });
    const meant = name.startsWith('KUBE_UP_') && !known.includes(name) && nearest(name, known, 2);
    if (meant) warnings.push(`${name} is not a variable of kube-up. Did you mean ${meant}?`);
  }

  // A Python virtual environment is often a folder of this name.
  const path = join(cwd, ENV_FILE);
  const envFile = variablesIn(isFile(path) ? await readTextFile(path, ENV_FILE) : '', ENV_FILE, flags);
  for (const name of NEVER_FROM_A_FILE) {
    const place = envFile.get(name)?.place;
    if (envFile.delete(name)) warnings.push(`${place} is ignored: it never comes from a file.`);
  }
  // Half of one login with half of another would sign as nobody, or as the wrong account.
  if (IDENTITY_VARIABLES.some((name) => environment.has(name))) {
    const ignored = IDENTITY_VARIABLES.filter((name) => envFile.delete(name) && !environment.has(name));
    if (ignored.length > 0)
      warnings.push(`The environment has an AWS login, so ${ENV_FILE}'s ${ignored.join(', ')} is ignored.`);
  }
  return { environment, envFile, warnings };
}

/** The variables that the text of a .env file sets. */
export function variablesIn(text: string, file: string, flags: readonly string[]): Map<string, Variable> {
  const known = [...flags, ...FOLDER_VARIABLES];
  const variables = new Map<string, Variable>();
  for (const [written, { value, line }] of parseEnvFile(text, file)) {
    // AWS's own credentials file has these names in lower case, and gets pasted from.
    const name = /^aws_/.test(written) ? written.toUpperCase() : written;
    if (!known.includes(name) && !name.startsWith('AWS_')) {
      throw faultAt(file, line, `${name} is not a variable of kube-up.${didYouMean(name, known)}`);
    }
    if (value) variables.set(name, { value, place: `${file}:${line}: ${name}` });
  }
  return variables;
}

/** What .env adds to the environment, for the AWS SDK and for finding our folders. */
export function exportedVariables({ environment, envFile }: Variables): Record<string, string> {
  const isExported = (name: string): boolean => name.startsWith('AWS_') || FOLDER_VARIABLES.includes(name);
  const added = [...envFile].filter(([name]) => isExported(name) && !environment.has(name));
  return Object.fromEntries(added.map(([name, { value }]) => [name, value]));
}
