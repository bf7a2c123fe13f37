import * as provision from '../../provision/index.js';
import type { ClusterSummary } from '../../reports/types.js';
import { findCloud, LOCAL_REGION, localCloudNames, type OperationContext, remoteCloud } from '../context.js';

/** The clusters of the region, or with `local` those of this machine. */
export async function listClusters(context: OperationContext): Promise<ClusterSummary[]> {
  const names = await localCloudNames(context);
  if (context.settings.local) return Promise.all(names.map((name) => localSummary(context, name)));
  if (names.length > 0 && !context.settings.endpoint) {
    context.progress({ kind: 'notice', text: `Add --local to list those on this machine: ${names.join(', ')}.` });
  }
  return provision.list(remoteCloud(context));
}

async function localSummary(context: OperationContext, name: string): Promise<ClusterSummary> {
  const unknown = { name, region: context.settings.region ?? LOCAL_REGION, minions: 0 };
  try {
    const cloud = await findCloud({ ...context, settings: { ...context.settings, name } });
    if (!cloud) return { ...unknown, master: 'stopped' };
    return (await provision.list(cloud)).find((summary) => summary.name === name) ?? { ...unknown, master: 'missing' };
  } catch {
    context.signal?.throwIfAborted();
    // One broken cloud must not hide the others. `status` says what is wrong with it.
    return { ...unknown, master: 'unreachable' };
  }
}
