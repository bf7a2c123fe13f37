import type { GivenSettings } from '../../src/config/index.js';

/** The settings that a remedy's flags would give. */
export function settingsIn(remedy = ''): GivenSettings {
  const flags = [...remedy.matchAll(/--([a-z-]+) ([\w.-]*\w)/g)].map(([, flag = '', value = '']) => [
    flag.replace(/-(\w)/g, (_, letter: string) => letter.toUpperCase()),
    flag === 'minions' ? Number(value) : value,
  ]);
  return Object.fromEntries(flags) as GivenSettings;
}
