import { shortName } from '../../reports/names.js';
import { ANY_NAMESPACE, type Command, DRY_RUN, WAIT_FLAGS } from '../command.js';
import { wholeNumber } from '../flags.js';
import { DRY_RUN_NOTE } from '../views/cluster.js';
import { waitMs } from '../waiting.js';

export const scale: Command<'scale'> = {
  name: 'scale',
  operands: '<fleet> <size>',
  summary: 'set how many servers a fleet has; no match is ended',
  flags: { namespace: ANY_NAMESPACE, ...WAIT_FLAGS, dryRun: DRY_RUN },
  async run(session, [typed = '', written = '']) {
    const { flags, progress, signal } = session;
    const { Fleet, MAX_REPLICAS } = await import('../../resources/index.js');
    const size = wholeNumber(written, 'size', 0, MAX_REPLICAS);
    const [withinMs, dryRun] = [waitMs(flags), flags.isOn('dryRun')];
    const operations = await import('../../operations/index.js');
    await operations.withCluster(session, async ({ client, namespace: own }) => {
      const fleet = await operations.findFleet(client, typed, { namespace: flags.text('namespace') ?? own, signal });
      await operations.scaleFleet(client, fleet, size, progress, { dryRun, signal });
      const { name, namespace = 'default' } = fleet.metadata;
      const previousSize = fleet.spec.replicas;
      session.print({ name, namespace, size, previousSize, dryRun }, () => [
        `Fleet ${shortName(fleet.metadata)} scaled from ${previousSize} to ${size}`,
        ...(dryRun ? [DRY_RUN_NOTE] : []),
      ]);
      if (withinMs === undefined || dryRun) return;
      await operations.waitForRollouts(client, [{ kind: Fleet, name, namespace }], { withinMs, progress, signal });
    });
  },
};
