import type { Command } from '../command.js';
import { RESIZE_FLAGS, resizeRequest } from '../resizing.js';
import { printChange } from '../views/cluster.js';

export const shrink: Command<'shrink'> = {
  name: 'shrink',
  operands: '[count]',
  summary: 'drain minions (1), and remove each when its matches have ended',
  flags: {
    ...RESIZE_FLAGS,
    node: { value: 'id', many: true, about: 'the minion to remove; else those with the fewest matches' },
    deadline: { value: 'duration', about: 'how long to wait for matches', fallback: '30m' },
    force: { about: 'at the deadline, end the matches that still run' },
  },
  async run(session, [count]) {
    const { flags } = session;
    const request = {
      ...resizeRequest(flags, count),
      nodes: flags.list('node'),
      deadlineMs: flags.durationMs('deadline'),
      force: flags.isOn('force'),
    };
    const operations = await import('../../operations/index.js');
    return printChange(session, await operations.shrink(session, request));
  },
};
