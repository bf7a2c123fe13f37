import { LIMITS } from '../config/defaults.js';
import type { GrowRequest } from '../operations/cluster/resize.js';
import { DRY_RUN } from './command.js';
import { type Flag, type Flags, wholeNumber } from './flags.js';

export const RESIZE_FLAGS: Readonly<Record<string, Flag>> = {
  to: { value: 'n', about: 'the size that the group should end with; safe to repeat' },
  group: { value: 'name', about: 'the node group; else default, or the only one' },
  dryRun: DRY_RUN,
};

export function resizeRequest(flags: Flags, count?: string): GrowRequest {
  return {
    count: count === undefined ? undefined : wholeNumber(count, 'count', 1, LIMITS.minions),
    to: flags.number('to', 0, LIMITS.minions),
    group: flags.text('group'),
    dryRun: flags.isOn('dryRun'),
  };
}
