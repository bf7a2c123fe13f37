import { basename } from 'node:path';
import { UsageError } from '../../base/errors.js';
import { type GivenSettings, resolveSettings } from '../../config/index.js';
import { parseSettingsFile, SETTINGS_FILES, settingsInEnvFile } from '../../config/sources.js';
import { parseYaml } from '../../config/yaml-file.js';
import type { Validated } from '../../reports/types.js';
import type { OperationContext } from '../context.js';
import { parseManifests, titleOf } from './parse.js';
import { readInputs, type TextFile } from './read.js';

const MANIFEST_KEYS = ['apiVersion', 'kind', 'metadata'];

/** Checks files of every kind that a user writes, with no cluster. One of settings is checked as if it were alone. */
export async function validateFiles(
  paths: readonly string[],
  flagVariables: readonly string[],
  { progress, signal }: Pick<OperationContext, 'progress' | 'signal'>,
): Promise<Validated[]> {
  const settings: Validated[] = [];
  const manifests: TextFile[] = [];
  for (const file of await readInputs(paths, signal)) {
    const given = settingsIn(file, flagVariables);
    if (given) {
      resolveSettings(given);
      settings.push({ place: file.name, what: 'settings' });
    } else manifests.push(file);
  }
  const objects = manifests.length > 0 ? parseManifests(manifests, progress) : [];
  return [...settings, ...objects.map((one) => ({ place: one.placeOf([]), what: titleOf(one.object) }))];
}

function settingsIn({ name, text }: TextFile, flagVariables: readonly string[]): GivenSettings | undefined {
  if (/^\.env(\.|$)|\.env$/i.test(basename(name))) return settingsInEnvFile(text, name, flagVariables);
  return SETTINGS_FILES.includes(basename(name)) || holdsSettings(text) ? parseSettingsFile(text, name) : undefined;
}

/** Text that is no YAML goes with the manifests, whose faults are listed together. */
function holdsSettings(text: string): boolean {
  // Spares nearly every manifest a second reading. No setting has this name.
  if (/^apiVersion:|"apiVersion"\s*:/m.test(text)) return false;
  try {
    const [first] = parseYaml(text, '', 'text');
    return first !== undefined && !Object.keys(first.value ?? {}).some((key) => MANIFEST_KEYS.includes(key));
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return false;
  }
}
