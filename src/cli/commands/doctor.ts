import { type Command, EXIT } from '../command.js';
import { printable } from '../views/paint.js';

export const doctor: Command<'doctor'> = {
  name: 'doctor',
  summary: 'check this machine, the AWS login and the cluster, and say how to mend what is wrong',
  async run(session) {
    const { paint, hints } = session;
    const { diagnose } = await import('../../operations/index.js');
    const checks = await diagnose(session);
    session.print({ checks }, () =>
      checks.flatMap(({ name, ok, detail, remedy }) => [
        `${ok ? paint('green', 'ok  ') : paint('red', 'FAIL')} ${name}: ${printable(detail)}`,
        ...(remedy ? [`     ${hints.rewrite(remedy)}`] : []),
      ]),
    );
    return checks.every(({ ok }) => ok) ? EXIT.done : EXIT.failed;
  },
};
