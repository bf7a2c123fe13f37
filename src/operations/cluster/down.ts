import { SECOND } from '../../base/clock.js';
import { KubeUpError, messageOf, UsageError } from '../../base/errors.js';
import { foldersFrom } from '../../base/folders.js';
import * as local from '../../local/index.js';
import * as provision from '../../provision/index.js';
import type { StoredLinks } from '../../reports/links.js';
import type { DownReport, Place } from '../../reports/types.js';
import { removeFromKubeconfigs } from '../access/user-kubeconfig.js';
import {
  type CloudAccess,
  hasLocalCloud,
  localCloud,
  nameOf,
  type OperationContext,
  requireCloud,
} from '../context.js';
import { leaveLinks } from '../links/upkeep.js';
import { localPlace, localRemovalPlan } from './local-reports.js';

const READ_LINKS_WITHIN_MS = 15 * SECOND;

type DownRequest = Pick<provision.DownOptions, 'dryRun' | 'force' | 'keepBackups' | 'unattended'>;

const leaving = (context: OperationContext) => (place: Place, links: StoredLinks) => leaveLinks(context, place, links);

export async function down(context: OperationContext, request: DownRequest): Promise<DownReport> {
  const report = context.settings.local
    ? await downLocal(context, request)
    : await provision.down({ ...(await requireCloud(context)), ...request, leaveLinks: leaving(context) });
  if (!report.dryRun) await removeKubeContext(context, provision.contextNameOf(report));
  return report;
}

/** The cluster is gone, so a kubeconfig that cannot be edited is no failure of the command. */
async function removeKubeContext({ env, progress }: OperationContext, name: string): Promise<void> {
  try {
    for (const path of await removeFromKubeconfigs(name, env)) {
      progress({ kind: 'notice', text: `Removed the context ${name} from ${path}.` });
    }
  } catch (error) {
    const text = `Could not remove the context ${name} from your kubeconfig: ${messageOf(error)}`;
    progress({ kind: 'notice', text });
  }
}

async function downLocal(context: OperationContext, request: DownRequest): Promise<DownReport> {
  const { dryRun = false } = request;
  const running = await local.findCloud(nameOf(context), context.env).catch((error: unknown) => {
    // One that cannot be reached can still be removed.
    if (!request.force) throw error;
  });
  if (request.keepBackups && running && running.upstream === undefined) {
    throw new UsageError("A local cloud's S3 goes with it, so its backups cannot be kept.", {
      remedy: 'Leave --keep-backups out.',
    });
  }
  if (running && running.upstream === undefined && !request.force && !dryRun)
    await refuseOtherClusters(context, running);
  // Our own emulator's records go with it, so emptying it first only serves to look for matches.
  const needsEmptying = running && (running.upstream !== undefined || !request.force);
  const cloud = running && { ...localCloud(context, running), leaveLinks: leaving(context) };
  const emptied = cloud && needsEmptying ? await emptyLocalCloud(cloud, request) : undefined;
  const found = await hasLocalCloud(context);
  const plan = found ? localRemovalPlan() : { changes: [], usdPerHour: 0 };
  const report = emptied?.found ? emptied : { ...localPlace(context), found, plan, dryRun };
  if (dryRun) return report;
  if (found && !emptied?.found) await new provision.Consent(report, context.confirm, 'Delete it?').require(plan);
  if (cloud && !needsEmptying) {
    // A cloud that no longer answers must still go.
    const signal = AbortSignal.timeout(READ_LINKS_WITHIN_MS);
    const site = await provision.readLinkSite({ ...cloud, signal }).catch(() => undefined);
    if (site) await leaveLinks(context, site.place, site.links);
  }
  await local.removeCloud(nameOf(context), context);
  await provision.removeKubeconfig({ folders: foldersFrom(context.env), place: report });
  // --no-machines looks like any emulator, but it is local, and its address is gone now.
  return { ...report, target: 'local' };
}

/** They were made through its endpoint, and would go with it whatever matches they have. */
async function refuseOtherClusters(context: OperationContext, cloud: local.LocalCloud): Promise<void> {
  const others = (await provision.list(localCloud(context, cloud))).flatMap(({ name }) =>
    name === cloud.name ? [] : name,
  );
  if (others.length === 0) return;
  throw new KubeUpError(`The local cloud ${cloud.name} also holds ${others.join(' and ')}. Nothing was deleted.`, {
    remedy: `Take each down with --endpoint ${cloud.endpoint} and its --name, or end them all with \`kube-up down --force\`.`,
  });
}

/** The same teardown as on AWS. With `force`, a LocalStack that has gone does not keep its cloud from going. */
async function emptyLocalCloud(cloud: CloudAccess, request: DownRequest): Promise<DownReport | undefined> {
  let declined = false;
  const confirm: CloudAccess['confirm'] = async (question) => {
    declined = true;
    declined = !(await cloud.confirm(question));
    return !declined;
  };
  try {
    return await provision.down({ ...cloud, ...request, confirm });
  } catch (error) {
    if (!request.force || declined || cloud.signal?.aborted) throw error;
    cloud.progress?.({ kind: 'notice', text: `The local cloud is removed whole, after this: ${messageOf(error)}` });
    return undefined;
  }
}
