import { KubeUpError } from '../base/errors.js';
import { type SettingKey, SETTING_KEYS, TARGET_KEYS } from '../config/catalog.js';
import { type ClusterSettings, DEFAULT_GROUP, type GivenSettings, resolveSettings } from '../config/index.js';
import type { LoadedSettings } from '../config/sources.js';
import { storedSettings } from '../provision/index.js';
import { type Context, findCloud } from './context.js';
import type { Explained } from './reports.js';

/** Nothing if there is no cluster, or no way to it: the rest of the answer is still of use. */
export async function readStored(context: Context): Promise<ClusterSettings | undefined> {
  try {
    const cloud = await findCloud(context);
    return cloud && (await storedSettings(cloud));
  } catch (error) {
    if (context.signal?.aborted || !(error instanceof KubeUpError)) throw error;
    context.progress({ kind: 'notice', text: `The cluster's stored settings are left out. ${error.message}` });
    return undefined;
  }
}

/** What `up` would use, and where each value came from. */
export function explainSettings(
  given: GivenSettings,
  sources: LoadedSettings['sources'],
  stored: ClusterSettings | undefined,
): Record<SettingKey, Explained> {
  const settings = resolveSettings(given, stored);
  const plain = settings.groups.find(({ name }) => name === DEFAULT_GROUP);
  const { size: minions, instanceTypes: instanceType, diskGb, arch, spot } = plain ?? {};
  const values = { ...settings, minions, instanceType, diskGb, arch, spot };
  const isSized = stored?.groups.some(({ name }) => name === DEFAULT_GROUP) && given.minions === undefined;
  const listed = given.groups?.find(({ name }) => name === DEFAULT_GROUP);
  const inGroups: Partial<Record<SettingKey, unknown>> = {
    minions: listed?.size,
    instanceType: listed?.instanceTypes,
    diskGb: listed?.diskGb,
    arch: listed?.arch,
    spot: listed?.spot,
  };

  function sourceOf(key: SettingKey): string {
    if (key === 'minions' && isSized) return 'cluster';
    const source = sources[key] ?? (inGroups[key] === undefined ? undefined : sources.groups);
    const isStored = key !== 'example' && !(TARGET_KEYS as readonly string[]).includes(key);
    return (
      source?.place.replace(/: \w+$/, '') ?? (stored && isStored && values[key] !== undefined ? 'cluster' : 'default')
    );
  }
  const entries = SETTING_KEYS.map((key) => [key, { value: values[key] ?? null, from: sourceOf(key) }]);
  return Object.fromEntries(entries) as Record<SettingKey, Explained>;
}
