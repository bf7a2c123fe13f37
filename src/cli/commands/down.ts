import { type Command, DRY_RUN } from '../command.js';
import { keptBackupLines } from '../views/backups.js';
import { placeText, printOutcome } from '../views/cluster.js';

export const down: Command<'down'> = {
  name: 'down',
  alias: 'teardown',
  summary: 'delete all that the cluster owns',
  flags: {
    force: { about: 'go ahead although matches are running, or cannot be seen' },
    keepBackups: { about: 'leave the bucket of backups, and the key that opens them' },
    dryRun: DRY_RUN,
  },
  async run(session) {
    const { flags } = session;
    const request = {
      force: flags.isOn('force'),
      keepBackups: flags.isOn('keepBackups'),
      dryRun: flags.isOn('dryRun'),
      unattended: flags.isOn('yes'),
    };
    const operations = await import('../../operations/index.js');
    const report = await operations.down(session, request);
    const cluster = `${report.name} ${placeText(report)}`;
    await printOutcome(session, report, () => {
      if (!report.found) return [`Found nothing of a cluster named ${cluster}.`];
      if (report.keptBackups) return [`Removed the cluster ${cluster}.`, ...keptBackupLines(report)];
      return [`Removed the cluster ${cluster}. Nothing of it is left.`];
    });
  },
};
