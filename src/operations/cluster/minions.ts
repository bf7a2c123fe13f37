// The commands that add, remove and renew minions.
import { UsageError } from '../../base/errors.js';
import * as provision from '../../provision/index.js';
import type { GrowRequest, ReplaceRequest, ShrinkRequest, UpgradeRequest } from '../../provision/requests.js';
import type { ChangeReport } from '../../reports/types.js';
import { type OperationContext, requireCloud } from '../context.js';

export async function grow(context: OperationContext, request: GrowRequest): Promise<ChangeReport> {
  return provision.grow({ ...(await requireCloud(context)), ...request });
}

export async function shrink(context: OperationContext, request: ShrinkRequest): Promise<ChangeReport> {
  if (request.nodes?.includes('')) throw new UsageError('--node needs the id of a minion.');
  checkDrain(request);
  return provision.shrink({ ...(await requireCloud(context)), ...request });
}

export async function replace(context: OperationContext, request: ReplaceRequest): Promise<ChangeReport> {
  checkDrain(request);
  return provision.replace({ ...(await requireCloud(context)), ...request });
}

export async function upgrade(context: OperationContext, request: UpgradeRequest): Promise<ChangeReport> {
  checkDrain(request);
  return provision.upgrade({ ...(await requireCloud(context)), ...request });
}

function checkDrain({ nodes, deadlineMs }: Pick<ShrinkRequest, 'nodes' | 'deadlineMs'>): void {
  // A caller whose filter matched nothing must not have the command pick machines of its own.
  if (nodes?.length === 0) {
    throw new UsageError('nodes is empty.', { remedy: 'Name a machine, or leave nodes out to let kube-up choose.' });
  }
  if (deadlineMs !== undefined && !(deadlineMs >= 0)) {
    throw new UsageError(`deadlineMs: expected 0 or more; got ${deadlineMs}.`);
  }
}
