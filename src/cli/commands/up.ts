import { type Command, DRY_RUN, NO_MACHINES } from '../command.js';
import { printChange } from '../views/cluster.js';
import { nextSteps } from '../views/next-steps.js';

export const up: Command<'up'> = {
  name: 'up',
  summary: 'create the cluster, finish a half-made one, or repair one that has drifted',
  takesSettings: true,
  flags: {
    dryRun: DRY_RUN,
    noMachines: NO_MACHINES,
    internet: { about: "give a new local cloud's machines a way out, to pull images" },
  },
  async run(session) {
    const { flags } = session;
    const operations = await import('../../operations/index.js');
    const report = await operations.up(session, {
      dryRun: flags.isOn('dryRun'),
      machines: !flags.isOn('noMachines'),
      internet: flags.isOn('internet'),
    });
    return printChange(session, report, nextSteps(session, report));
  },
};
