import { isAlive } from '../../aws/index.js';
import { groupBy } from '../../base/collections.js';
import { CLUSTER_TAG, isMaster, isMinion } from '../../machines/index.js';
import type { ClusterSummary } from '../../reports/types.js';
import { isDataDisk } from '../masters/slots.js';
import type { CommandOptions } from '../options.js';
import { withSession } from '../session.js';
import { takeInventory } from '../survey/inventory.js';

/** Every cluster of the region that has a network or anything that is billed, half-made ones too. */
export function list(options: CommandOptions): Promise<ClusterSummary[]> {
  return withSession(options, async ({ aws }) => {
    const { instances, volumes, interfaces: _, ...network } = await takeInventory(aws, { 'tag-key': [CLUSTER_TAG] });
    const machines = groupBy(instances.filter(isAlive), ({ tags }) => tags[CLUSTER_TAG]);
    const others = [...Object.values(network).flat(), ...volumes.filter(isDataDisk)];
    const names = new Set([...machines.keys(), ...others.map(({ tags }) => tags[CLUSTER_TAG])]);
    return [...names]
      .filter((name) => name !== undefined)
      .sort()
      .map((name) => ({
        name,
        region: aws.region,
        master: machines.get(name)?.find(isMaster)?.state ?? 'missing',
        minions: machines.get(name)?.filter(isMinion).length ?? 0,
      }));
  });
}
