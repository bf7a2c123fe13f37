import { basename } from 'node:path';
import { type GivenSettings, resolveSettings } from '../config/index.js';
import { parseSettingsFile, SETTINGS_FILES, settingsInEnvFile } from '../config/sources.js';
import { parseManifests, titleOf } from './manifests/parse.js';
import { readInputs, type TextFile } from './manifests/read.js';

export interface Validated {
  /** A file, or a file and a line. */
  readonly place: string;
  readonly what: string;
}

/** Checks files of every kind that a user writes, with no cluster. One of settings is checked as if it were alone. */
export async function validateFiles(paths: readonly string[], flagVariables: readonly string[]): Promise<Validated[]> {
  const settings: Validated[] = [];
  const manifests: TextFile[] = [];
  for (const file of await readInputs(paths)) {
    const given = settingsIn(file, flagVariables);
    if (given) {
      resolveSettings(given);
      settings.push({ place: file.name, what: 'settings' });
    } else manifests.push(file);
  }
  const objects = manifests.length > 0 ? parseManifests(manifests) : [];
  return [...settings, ...objects.map((one) => ({ place: one.placeOf([]), what: titleOf(one.object) }))];
}

function settingsIn({ name, text }: TextFile, flagVariables: readonly string[]): GivenSettings | undefined {
  if (/^\.env(\.|$)|\.env$/i.test(basename(name))) return settingsInEnvFile(text, name, flagVariables);
  const isManifest = /\b(apiVersion|kind|metadata)["']?\s*:/.test(text) || text.trim() === '';
  return isManifest && !SETTINGS_FILES.includes(basename(name)) ? undefined : parseSettingsFile(text, name);
}
