import { KubeUpError } from '../../base/errors.js';
import * as provision from '../../provision/index.js';
import { statusReport } from '../../reports/status.js';
import type { StatusReport } from '../../reports/types.js';
import { findCloud, type OperationContext, usingCluster, withCluster } from '../context.js';
import { absentLocalCluster } from './local-reports.js';
import { readObjects } from './objects.js';
import { statusFromNodes } from './status-from-nodes.js';

export async function status(context: OperationContext): Promise<StatusReport> {
  if (context.kubeconfig !== undefined) return withCluster(context, statusFromNodes);
  const cloud = await findCloud(context);
  if (!cloud) return statusReport(await absentLocalCluster(context));
  const report = await provision.status(cloud);
  if (!report.apiServer) return statusReport(report);
  try {
    const objects = await usingCluster(cloud, async ({ client, settings, linked }) => ({
      ...(await readObjects(client, settings, cloud.signal)),
      linked,
    }));
    return statusReport(report, objects);
  } catch (error) {
    if (cloud.signal?.aborted || !(error instanceof KubeUpError)) throw error;
    const unread = {
      code: 'games-unknown',
      subject: report.name,
      message: `Cannot read the fleets and game servers: ${error.message}`,
      remedy: error.remedy ?? 'Run `kube-up up`, which finishes and repairs the cluster.',
    };
    return statusReport({ ...report, problems: [...report.problems, unread] });
  }
}
