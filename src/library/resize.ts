import { UsageError } from '../base/errors.js';
import { LIMITS } from '../config/index.js';
import * as provision from '../provision/index.js';
import { type Context, requireCloud } from './context.js';
import type { ShrinkOptions } from './options.js';

type GrowRequest = Pick<ShrinkOptions, 'dryRun' | 'count' | 'to' | 'group'>;
type ShrinkRequest = GrowRequest & Pick<ShrinkOptions, 'nodes' | 'deadlineMs' | 'force'>;

export async function grow(context: Context, request: GrowRequest): Promise<provision.ChangeReport> {
  checkAmount(request);
  return provision.grow({ ...(await requireCloud(context)), ...request });
}

export async function shrink(context: Context, request: ShrinkRequest): Promise<provision.ChangeReport> {
  checkAmount(request);
  if (request.deadlineMs !== undefined && !(request.deadlineMs >= 0)) {
    throw new UsageError(`deadlineMs: expected 0 or more; got ${request.deadlineMs}.`);
  }
  return provision.shrink({ ...(await requireCloud(context)), ...request });
}

function checkAmount({ count, to, nodes }: ShrinkRequest): void {
  if ([count, to, nodes].filter((way) => way !== undefined).length > 1) {
    throw new UsageError('A count, --to and --node each say what to change.', { remedy: 'Give only one of them.' });
  }
  if (nodes?.length === 0 || nodes?.includes('')) throw new UsageError('--node needs the id of a minion.');
  const [amount, least] = to === undefined ? [count ?? 1, 1] : [to, 0];
  if (!Number.isInteger(amount) || amount < least || amount > LIMITS.minions) {
    throw new UsageError(`Expected a number of minions from ${least} to ${LIMITS.minions}; got ${amount}.`);
  }
}
