import { KubeUpError, UsageError } from '../base/errors.js';
import { isFile } from '../config/variables.js';
import * as local from '../local/index.js';
import * as provision from '../provision/index.js';
import { type Context, nameOf, requireCloud } from './context.js';
import { pickByPrefix } from './prefix.js';

export const prepareHost = (context: Context, machines: boolean): Promise<void> => local.prepare(context, { machines });

export async function loadImage(context: Context, file: string): Promise<void> {
  if (!isFile(file)) {
    throw new UsageError(`There is no file ${file}.`, {
      remedy: 'Make one with: docker save IMAGE --output IMAGE.tar',
    });
  }
  await requireCloud(context);
  await local.loadImage(nameOf(context), file, context);
}

/** Returns the command's exit code. */
export async function enterMachine(context: Context, typed: string, command: readonly string[]): Promise<number> {
  const { nodes } = await provision.status(await requireCloud(context));
  const { id, state } = pickByPrefix('machine', typed, nodes, namesOfNode);
  if (state !== 'running') throw new KubeUpError(`The machine ${id} is ${state}.`);
  return local.shell(nameOf(context), id, [...command], context);
}

const namesOfNode = ({ id, role }: provision.NodeReport): string[] => (role === 'master' ? [id, role] : [id]);

/** EC2 serves it, so it can be read while Kubernetes is down. */
export async function consoleOf(context: Context, typed: string): Promise<string> {
  const cloud = await requireCloud(context);
  const { nodes } = await provision.status(cloud);
  return provision.consoleLog({ ...cloud, id: pickByPrefix('machine', typed, nodes, namesOfNode).id });
}
