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
  return provision.shrink({ ...(await requireCloud(context)), ...request });
}

export async function replace(context: OperationContext, request: ReplaceRequest): Promise<ChangeReport> {
  return provision.replace({ ...(await requireCloud(context)), ...request });
}

export async function upgrade(context: OperationContext, request: UpgradeRequest): Promise<ChangeReport> {
  return provision.upgrade({ ...(await requireCloud(context)), ...request });
}
