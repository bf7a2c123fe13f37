import { UsageError } from '../../base/errors.js';
import * as provision from '../../provision/index.js';
import type { GrowRequest, ShrinkRequest } from '../../provision/requests.js';
import type { ChangeReport } from '../../reports/types.js';
import { type OperationContext, requireCloud } from '../context.js';

export async function grow(context: OperationContext, request: GrowRequest): Promise<ChangeReport> {
  return provision.grow({ ...(await requireCloud(context)), ...request });
}

export async function shrink(context: OperationContext, request: ShrinkRequest): Promise<ChangeReport> {
  // An empty list would let `shrink` pick a minion of its own.
  if (request.nodes?.length === 0 || request.nodes?.includes(''))
    throw new UsageError('--node needs the id of a minion.');
  if (request.deadlineMs !== undefined && !(request.deadlineMs >= 0)) {
    throw new UsageError(`deadlineMs: expected 0 or more; got ${request.deadlineMs}.`);
  }
  return provision.shrink({ ...(await requireCloud(context)), ...request });
}
