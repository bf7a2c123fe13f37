import { pause, SECOND, systemClock } from '../../base/clock.js';
import { KubeUpError, UsageError } from '../../base/errors.js';
import type { StatusReport } from '../../reports/types.js';
import { type CliSession, type Command, EXIT } from '../command.js';
import { statusLines } from '../views/games.js';
import { isLive } from '../views/paint.js';
import { untilInterrupted } from '../waiting.js';

const WATCH_EVERY_MS = 2 * SECOND;
const CLEAR_SCREEN = '\x1b[H\x1b[2J';

export const status: Command<'status'> = {
  name: 'status',
  summary: 'show nodes, fleets, matches and problems; exit 1 if something is wrong',
  flags: { watch: { short: 'w', about: 'show it again whenever it changes, until Ctrl-C' } },
  async run(session) {
    const operations = await import('../../operations/index.js');
    const read = (): Promise<StatusReport> => operations.status(session);
    if (session.flags.isOn('watch')) return untilInterrupted(session.signal, () => watch(session, read));
    const report = await read();
    session.print(report, () => statusLines(session, report));
    return report.exists && report.problems.length === 0 ? EXIT.done : EXIT.failed;
  },
};

async function watch(session: CliSession<StatusReport>, read: () => Promise<StatusReport>): Promise<void> {
  const top = isLive(process.stdout, session.env) ? CLEAR_SCREEN : '';
  let last: string | undefined;
  for (; ; await pause(systemClock, WATCH_EVERY_MS, session.signal)) {
    const seen = await read().catch((error: unknown) => {
      // Once it has worked, a watch outlasts a lost connection.
      const passes = last && error instanceof KubeUpError && !(error instanceof UsageError);
      if (!passes || session.signal.aborted) throw error;
      return error.message;
    });
    if (JSON.stringify(seen) === last) continue;
    last = JSON.stringify(seen);
    const heading = `${top}As of ${new Date().toTimeString().slice(0, 8)}:`;
    if (typeof seen === 'string') session.progress({ kind: 'notice', text: `${seen} Trying again.` });
    else session.printNext(seen, () => [heading, ...statusLines(session, seen), '']);
  }
}
