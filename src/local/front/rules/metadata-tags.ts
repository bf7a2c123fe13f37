import { forActions, invalidValue, type Rule } from '../call.js';
import { structuresAt, valuesAt } from '../query.js';
import type { Xml } from '../xml.js';

const isPathSafe = (key: string): boolean => /^[\w+=,.@:-]+$/.test(key) && !['.', '..', '_index'].includes(key);

/** Tags in the instance metadata become paths there, so their keys are limited. A launch goes before the account's default. */
export function metadataTags(): Rule {
  const defaults = new Map<string, string>();
  return forActions({
    ModifyInstanceMetadataDefaults({ caller, params }): Promise<Xml> {
      if (params.InstanceMetadataTags) defaults.set(caller.region, params.InstanceMetadataTags);
      return Promise.resolve({ return: 'true' });
    },

    async RunInstances(call, next) {
      const state = call.params['MetadataOptions.InstanceMetadataTags'] ?? defaults.get(call.caller.region);
      const bad = structuresAt(call.params, 'TagSpecification')
        .filter(({ ResourceType }) => state === 'enabled' && ResourceType === 'instance')
        .flatMap((spec) => valuesAt(spec, /^Tag\.\d+\.Key$/))
        .find((key) => !isPathSafe(key));
      if (bad !== undefined) throw invalidValue(`'${bad}' is not a valid tag key.`);
      return next(call);
    },
  });
}
