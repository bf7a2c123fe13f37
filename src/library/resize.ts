import { UsageError } from '../base/errors.js';
import * as provision from '../provision/index.js';
import { type Context, requireCloud } from './context.js';
import type { ShrinkOptions } from './options.js';

type GrowRequest = Pick<ShrinkOptions, 'dryRun' | 'count' | 'to' | 'group'>;
type ShrinkRequest = GrowRequest & Pick<ShrinkOptions, 'nodes' | 'deadlineMs' | 'force'>;

export async function grow(context: Context, request: GrowRequest): Promise<provision.ChangeReport> {
  return provision.grow({ ...(await requireCloud(context)), ...request });
}

export async function shrink(context: Context, request: ShrinkRequest): Promise<provision.ChangeReport> {
  // An empty list would let `shrink` pick a minion of its own.
  if (request.nodes?.length === 0 || request.nodes?.includes(''))
    throw new UsageError('--node needs the id of a minion.');
  if (request.deadlineMs !== undefined && !(request.deadlineMs >= 0)) {
    throw new UsageError(`deadlineMs: expected 0 or more; got ${request.deadlineMs}.`);
  }
  return provision.shrink({ ...(await requireCloud(context)), ...request });
}
