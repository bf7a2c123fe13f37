import { LIMITS } from '../../config/defaults.js';
import type { GrowRequest } from '../../provision/requests.js';
import { type Command, DEADLINE_FLAGS, DRY_RUN } from '../command.js';
import { type Flag, type Flags, wholeNumber } from '../flags.js';
import { printChange } from '../views/cluster.js';

const RESIZE_FLAGS: Readonly<Record<string, Flag>> = {
  to: { value: 'n', about: 'the size that the group should end with; safe to repeat' },
  group: { value: 'name', about: 'the node group; else default, or the only one' },
  dryRun: DRY_RUN,
};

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

export const shrink: Command<'shrink'> = {
  name: 'shrink',
  operands: '[count]',
  summary: 'drain minions (1), and remove each when its matches have ended',
  flags: {
    ...RESIZE_FLAGS,
    node: { value: 'id', many: true, about: 'the minion to remove; else those with the fewest matches' },
    ...DEADLINE_FLAGS,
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

function resizeRequest(flags: Flags, count?: string): GrowRequest {
  return {
    count: count === undefined ? undefined : wholeNumber(count, 'count', 1, LIMITS.minions),
    to: flags.number('to', 0, LIMITS.minions),
    group: flags.text('group'),
    dryRun: flags.isOn('dryRun'),
  };
}
