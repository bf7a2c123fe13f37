import { join, resolve } from 'node:path';
import { UsageError } from '../base/errors.js';
import { isFile } from '../base/files.js';
import { FLAG_KEYS, flagOf, type SettingKey, variableOf } from './catalog.js';
import { checkSettings, type FieldPath, formatPath } from './check.js';
import type { GivenSettings, SettingsInput } from './settings.js';
import { faultAt, readTextFile } from './text-file.js';
import { type Variable, type Variables, variablesIn } from './variables.js';
import { parseYaml } from './yaml-file.js';

export interface Source {
  readonly kind: 'flag' | 'environment' | 'file';
  /** Such as `--minions`, `KUBE_UP_MINIONS` or `kube-up.yaml:3: minions`. */
  readonly place: string;
}

export interface LoadedSettings {
  readonly given: GivenSettings;
  readonly sources: Partial<Record<SettingKey, Source>>;
  readonly warnings: readonly string[];
}

export interface Inputs {
  readonly flags: Partial<Record<SettingKey, unknown>>;
  readonly variables: Variables;
  readonly cwd: string;
  /** The settings file, if it is not the usual one. */
  readonly file?: string;
}

interface Layer {
  readonly kind: Source['kind'];
  readonly values: SettingsInput;
  readonly placeOf: (path: FieldPath) => string;
}

export const SETTINGS_FILES = ['kube-up.yaml', 'kube-up.yml'];

const AWS_VARIABLES: Partial<Record<SettingKey, readonly string[]>> = {
  region: ['AWS_REGION', 'AWS_DEFAULT_REGION'],
  profile: ['AWS_PROFILE'],
  endpoint: ['AWS_ENDPOINT_URL'],
};

/** Flags, then the environment, then .env, then kube-up.yaml: the first to name a setting gives all of it. */
export async function loadSettings({ flags, variables, cwd, file = usualFile(cwd) }: Inputs): Promise<LoadedSettings> {
  const layers = [
    layerOf('flag', flags, ([key]) => flagOf(String(key))),
    variableLayer('environment', variables.environment),
    variableLayer('file', variables.envFile),
    ...(file ? [fileLayer(await readTextFile(resolve(cwd, file), file), file)] : []),
  ];
  const given: Record<string, unknown> = {};
  const sources: LoadedSettings['sources'] = {};
  const warnings: string[] = [];
  for (const { kind, values, placeOf } of layers) {
    for (const key of Object.keys(values) as SettingKey[]) {
      const winner = sources[key];
      if (!winner) {
        sources[key] = { kind, place: placeOf([key]) };
        given[key === 'minions' && kind === 'file' ? 'initialMinions' : key] = values[key];
      } else if (winner.place.startsWith('AWS_') && given[key] !== values[key]) {
        // People forget what their shell's profile exports.
        warnings.push(`${winner.place} (${String(given[key])}) overrides ${placeOf([key])}.`);
      }
    }
  }
  return { given, sources, warnings };
}

/** Checks the text of a settings file. */
export const parseSettingsFile = (text: string, file: string): SettingsInput => fileLayer(text, file).values;

export const settingsInEnvFile = (text: string, file: string, flagVariables: readonly string[]): SettingsInput =>
  variableLayer('file', variablesIn(text, file, flagVariables)).values;

function usualFile(cwd: string): string | undefined {
  const found = SETTINGS_FILES.filter((name) => isFile(join(cwd, name)));
  if (found.length > 1) throw new UsageError(`Both ${found.join(' and ')} are here.`, { remedy: 'Keep one of them.' });
  return found[0];
}

function layerOf(kind: Layer['kind'], input: unknown, placeOf: Layer['placeOf']): Layer {
  return { kind, placeOf, values: checkSettings(input, placeOf) };
}

function variableLayer(kind: Layer['kind'], variables: ReadonlyMap<string, Variable>): Layer {
  const variableFor = (key: SettingKey): Variable | undefined =>
    [variableOf(key), ...(AWS_VARIABLES[key] ?? [])].map((name) => variables.get(name)).find(Boolean);
  const input = Object.fromEntries(FLAG_KEYS.map((key) => [key, variableFor(key)?.value.trim()]));
  return layerOf(kind, input, ([key]) => variableFor(key as SettingKey)?.place ?? '');
}

function fileLayer(text: string, file: string): Layer {
  const [document, second] = parseYaml(text, file, 'text');
  if (second) throw faultAt(file, second.lineOf([]), 'a second document starts here.', 'Keep the settings in one.');
  const placeOf = (path: FieldPath): string =>
    [`${file}:${document?.lineOf(path) ?? 1}`, formatPath(path)].filter(Boolean).join(': ');
  return layerOf('file', withoutBlanks(document?.value ?? {}), placeOf);
}

/** A setting with nothing after its colon is unset, as when all of its entries are commented out. */
function withoutBlanks(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(withoutBlanks);
  const entries = Object.entries(value as Record<string, unknown>);
  return Object.fromEntries(
    entries.map(([key, inner]) => [key, key === 'groups' && inner ? withoutBlanks(inner) : (inner ?? undefined)]),
  );
}
