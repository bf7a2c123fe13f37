import type { ClusterReport } from '../../reports/types.js';
import { reportOn } from '../cluster-report.js';
import type { CommandOptions } from '../options.js';
import { withSession } from '../session.js';
import { takeSurvey } from '../survey/survey.js';

/** The cloud's view beside the cluster's. A sick or absent cluster is a report with problems, not an error. */
export function status(options: CommandOptions): Promise<ClusterReport> {
  return withSession(options, async (session) => {
    const survey = await takeSurvey(session);
    survey.store.refuseDamage();
    return reportOn(session, survey);
  });
}
