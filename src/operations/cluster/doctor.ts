import { access, constants } from 'node:fs/promises';
import { dirname } from 'node:path';
import { KubeUpError, messageOf, systemCode } from '../../base/errors.js';
import { foldersFrom } from '../../base/folders.js';
import { counted } from '../../base/text.js';
import { hostProblems } from '../../local/index.js';
import { checkAccount } from '../../provision/index.js';
import type { Check } from '../../reports/types.js';
import { nameOf, type OperationContext, remoteCloud } from '../context.js';
import { status } from './status.js';

/** Whether this machine, the account and the cluster are fit for use. It changes nothing. */
export async function diagnose(context: OperationContext): Promise<Check[]> {
  const cloud = context.settings.local ? await hostChecks(context) : await checkAccount(remoteCloud(context));
  const cluster = cloud.every(({ ok }) => ok) ? await clusterChecks(context) : [];
  return [await folderCheck(foldersFrom(context.env).state), ...cloud, ...cluster];
}

async function hostChecks({ env }: OperationContext): Promise<Check[]> {
  const name = 'This machine';
  const remedy = 'The EC2 steps still run anywhere: start LocalStack, and give --endpoint in place of --local.';
  const problems = (await hostProblems(env)).map((detail) => ({ name, ok: false, detail, remedy }));
  return problems.length > 0 ? problems : [{ name, ok: true, detail: 'can run the local cloud' }];
}

async function clusterChecks(context: OperationContext): Promise<Check[]> {
  const name = 'Cluster';
  try {
    const { exists, nodes, problems } = await status(context);
    if (!exists) return [{ name, ok: true, detail: `there is none named ${nameOf(context)} yet` }];
    if (problems.length === 0) return [{ name, ok: true, detail: `${counted(nodes.length, 'node')}, no problems` }];
    return problems.map(({ message, remedy }) => ({ name, ok: false, detail: message, remedy }));
  } catch (error) {
    if (context.signal?.aborted || !(error instanceof KubeUpError)) throw error;
    return [{ name, ok: false, detail: error.message, remedy: error.remedy }];
  }
}

/** The folder is made when it is first needed, so until then its nearest parent decides. */
async function folderCheck(folder: string, nearest = folder): Promise<Check> {
  const name = 'State folder';
  try {
    await access(nearest, constants.W_OK);
    return { name, ok: true, detail: folder };
  } catch (error) {
    if (systemCode(error) === 'ENOENT' && dirname(nearest) !== nearest) return folderCheck(folder, dirname(nearest));
    return { name, ok: false, detail: messageOf(error), remedy: 'Set KUBE_UP_HOME to a folder that you may write to.' };
  }
}
