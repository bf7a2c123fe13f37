import { UsageError } from '../../base/errors.js';
import { ANY_NAMESPACE, type Command } from '../command.js';
import { printable } from '../views/paint.js';
import { untilInterrupted } from '../waiting.js';

export const logs: Command<'logs'> = {
  name: 'logs',
  operands: '<id>',
  summary: "print the log of a game server, a fleet, a pod, the controller, scaler or backup, or a machine's console",
  flags: {
    follow: { short: 'f', about: 'keep printing until the server ends, or Ctrl-C' },
    tail: { value: 'n', about: 'only the last lines' },
    previous: { about: "the log from before the container's last restart" },
    container: { short: 'c', value: 'name', about: "which of the pod's containers; else the game's" },
    namespace: ANY_NAMESPACE,
  },
  async run(session, [id = '']) {
    const { flags, progress, signal } = session;
    const [follow, previous, tail] = [flags.isOn('follow'), flags.isOn('previous'), flags.number('tail', 0, 1e9)];
    const request = { follow, previous, tail, container: flags.text('container'), progress, signal };
    const printLine = (line: string, source?: string): void => {
      const text = process.stdout.isTTY ? printable(line) : line;
      session.printNext({ source: source ?? null, line }, () => [
        source ? `${session.paint('dim', source)} ${text}` : text,
      ]);
    };
    const operations = await import('../../operations/index.js');
    if (/^(i-[0-9a-f]*|master)$/.test(id)) {
      if (follow) throw new UsageError("EC2 cannot stream a machine's console.", { remedy: 'Leave --follow out.' });
      const lines = (await operations.consoleOf(session, id)).trimEnd().split(/\r?\n/);
      for (const line of lines.slice(Math.max(0, lines.length - (tail ?? Infinity)))) printLine(line);
      return;
    }
    const read = (): Promise<void> =>
      operations.withCluster(session, ({ client, namespace }) =>
        operations.readLogs(client, id, { ...request, namespace: flags.text('namespace') ?? namespace }, printLine),
      );
    return follow ? untilInterrupted(signal, read) : read();
  },
};
