import { KubeUpError } from '../base/errors.js';
import * as provision from '../provision/index.js';
import { type Context, findCloud, usingCluster } from './context.js';
import { absentLocalCluster } from './local-reports.js';
import type { StatusReport } from './reports.js';
import { readWorkload, withWorkload } from './workload.js';

export async function status(context: Context): Promise<StatusReport> {
  const cloud = await findCloud(context);
  if (!cloud) return withWorkload(await absentLocalCluster(context));
  const report = await provision.status(cloud);
  if (!report.apiServer) return withWorkload(report);
  try {
    const workload = await usingCluster(cloud, ({ client, settings }) => readWorkload(client, settings, cloud.signal));
    return withWorkload(report, workload);
  } catch (error) {
    if (cloud.signal?.aborted || !(error instanceof KubeUpError)) throw error;
    const unread = {
      code: 'games-unknown',
      subject: report.name,
      message: `Cannot read the fleets and game servers: ${error.message}`,
      remedy: error.remedy ?? 'Run `kube-up up`, which finishes and repairs the cluster.',
    };
    return withWorkload({ ...report, problems: [...report.problems, unread] });
  }
}
