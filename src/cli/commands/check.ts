import { type Command, EXIT } from '../command.js';
import { checkLines } from '../views/check.js';

export const check: Command<'check'> = {
  name: 'check',
  summary: 'prove that each minion can host a match, and name any broken link; exit 1 if there is one',
  flags: { timeout: { value: 'duration', about: 'how long a game may take to start', fallback: '1m' } },
  async run(session) {
    const timeoutMs = session.flags.durationMs('timeout');
    const operations = await import('../../operations/index.js');
    const report = await operations.check(session, { timeoutMs });
    session.print(report, () => checkLines(session, report));
    return report.ok ? EXIT.done : EXIT.failed;
  },
};
