import { UsageError } from '../../base/errors.js';
import * as local from '../../local/index.js';
import * as provision from '../../provision/index.js';
import type { UpReport } from '../../reports/types.js';
import { type CloudAccess, findCloud, localCloud, nameOf, type OperationContext, usingCluster } from '../context.js';
import { exampleServers } from '../games/example.js';
import { refreshLinks } from '../links/upkeep.js';
import { absentLocalCluster, localPlace, newLocalPlan } from './local-reports.js';

type UpRequest = Pick<local.CloudOptions, 'machines' | 'internet'> & { readonly dryRun?: boolean };

export async function up(context: OperationContext, request: UpRequest): Promise<UpReport> {
  const { dryRun, machines, internet } = request;
  if (!context.settings.local && (machines === false || internet)) {
    throw new UsageError('--no-machines and --internet describe the local cloud.', { remedy: 'Add --local.' });
  }
  const existing = await findCloud(context);
  if (!existing && dryRun) {
    const plan = newLocalPlan(context);
    return { ...(await absentLocalCluster(context)), problems: [], plan, dryRun, skipped: [], example: [] };
  }
  const cloud = existing && !context.settings.local ? existing : await openLocalCloud(context, request, existing);
  const report = await provision.up({ ...cloud, dryRun });
  if (!dryRun && report.apiServer) await refreshLinks(context);
  const showsExample =
    context.settings.example && !dryRun && report.nodes.some(({ role, ready }) => role === 'minion' && ready);
  const example = showsExample ? await usingCluster(cloud, ({ client }) => exampleServers(client, context)) : [];
  return { ...report, example };
}

/** A new cloud is asked about first, so that a no leaves nothing running. That answer then covers its cluster too. */
async function openLocalCloud(
  context: OperationContext,
  { machines, internet, dryRun }: UpRequest,
  existing: CloudAccess | undefined,
): Promise<CloudAccess> {
  const { endpoint: upstream, region, kubernetes } = context.settings;
  const options = { machines, internet, upstream, region, kubernetes };
  const isNew = !existing;
  if (isNew) {
    const plan = newLocalPlan(context);
    await local.prepare(context, options);
    await new provision.Consent(localPlace(context), context.confirm, 'Create it?').require(plan);
  }
  const running = await local.startCloud(nameOf(context), context, options);
  const cloud = localCloud(context, running);
  // An earlier try may have started the cloud for another version, and then stopped short of a cluster.
  if (!isNew && !dryRun && kubernetes && !(await provision.storedSettings(cloud))) {
    await local.prepare(context, { ...options, machines: running.machines, upstream: running.upstream });
  }
  return isNew ? { ...cloud, confirm: () => Promise.resolve(true) } : cloud;
}
