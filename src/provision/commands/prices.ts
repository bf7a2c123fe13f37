import { Store } from '../../records/store.js';
import type { NodeReport } from '../../reports/types.js';
import type { CommandOptions } from '../options.js';
import { MASTER_DISKS_GB, pricesOf } from '../plan/cost.js';
import { withSession } from '../session.js';

export type PricedMachine = Pick<NodeReport, 'role' | 'group' | 'instanceType'>;

/** What each costs for an hour, as a plan would count it. NaN where the price is unknown. */
export function machinePrices(options: CommandOptions, machines: readonly PricedMachine[]): Promise<number[]> {
  return withSession(options, async (session) => {
    const { cluster } = await Store.read(session.aws, session.place.name);
    const diskOf = (name: string | null): number =>
      cluster?.settings.groups.find((group) => group.name === name)?.diskGb ?? 0;
    const kinds = machines.map(({ role, group, instanceType }) => ({
      instanceTypes: [instanceType],
      diskGb: role === 'master' ? MASTER_DISKS_GB : diskOf(group),
    }));
    return (await pricesOf(session, kinds)) ?? kinds.map(() => NaN);
  });
}
