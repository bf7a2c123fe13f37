import type { Command } from '../command.js';
import { RESIZE_FLAGS, resizeRequest } from '../resizing.js';
import { printChange } from '../views/cluster.js';

export const grow: Command<'grow'> = {
  name: 'grow',
  operands: '[count]',
  summary: 'add minions (1), and return when they can take game servers',
  flags: RESIZE_FLAGS,
  async run(session, [count]) {
    const request = resizeRequest(session.flags, count);
    const operations = await import('../../operations/index.js');
    return printChange(session, await operations.grow(session, request));
  },
};
