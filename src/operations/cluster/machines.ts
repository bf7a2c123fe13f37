import * as local from '../../local/index.js';
import * as provision from '../../provision/index.js';
import { type CloudAccess, nameOf, type OperationContext, requireCloud } from '../context.js';
import { pickByPrefix } from '../prefix.js';

/** Returns the command's exit code. */
export async function enterMachine(
  context: OperationContext,
  typed: string,
  command: readonly string[],
): Promise<number> {
  return local.shell(nameOf(context), await instanceId(await requireCloud(context), typed), command, context);
}

/** EC2 serves it, so it can be read while Kubernetes is down. */
export async function consoleOf(context: OperationContext, typed: string): Promise<string> {
  const cloud = await requireCloud(context);
  return provision.consoleLog({ ...cloud, id: await instanceId(cloud, typed) });
}

async function instanceId(cloud: CloudAccess, typed: string): Promise<string> {
  // A whole id needs no survey, and may be that of a machine which has just gone.
  if (/^i-[0-9a-f]{17}$/.test(typed)) return typed;
  const { nodes } = await provision.status(cloud);
  return pickByPrefix('machine', typed, nodes, ({ id, role }) => (role === 'master' ? [id, role] : [id])).id;
}

export async function machinePrices(
  context: OperationContext,
  machines: readonly provision.PricedMachine[],
): Promise<number[]> {
  return provision.machinePrices(await requireCloud(context), machines);
}
