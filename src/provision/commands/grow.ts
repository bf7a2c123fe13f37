import { KubeUpError, UsageError } from '../../base/errors.js';
import { counted } from '../../base/text.js';
import { crossCheck, groupNamed } from '../../config/index.js';
import { type Aim, converge } from '../converge.js';
import { settingsOf } from '../facts.js';
import type { GrowOptions } from '../options.js';
import type { ChangeReport } from '../reports.js';
import type { Session } from '../session.js';
import { checkAmounts, grownSize, headcount } from '../sizes.js';
import { existingRecord, type Survey } from '../survey/survey.js';

/** Adds minions to one group, and returns when they can take game servers. */
export async function grow(options: GrowOptions): Promise<ChangeReport> {
  checkAmounts(options);
  return converge(options, { command: 'grow', aim: (session, survey) => aim(session, survey, options) });
}

/** Of all that was given, only the growing group's description counts: changing the rest is for `up`. */
function aim(session: Session, survey: Survey, options: GrowOptions): Aim {
  const record = existingRecord(session, survey.store);
  // Minions that nobody can admit would only cost money.
  if (survey.unreachable) throw new KubeUpError(survey.unreachable.reason, { remedy: survey.unreachable.remedy });
  const { minions, ...given } = options.settings;
  const described = settingsOf(session, given, record.settings);
  const group = groupNamed(described, options.group);
  const stored = settingsOf(session, { routeQuota: given.routeQuota }, record.settings);
  const before = stored.groups.find(({ name }) => name === group.name);

  const { to } = options;
  const count = to === undefined ? (options.count ?? 1) : undefined;
  const staying = headcount(survey, group.name).staying.length;
  const unfinished = record.resize?.group === group.name ? record.resize : undefined;
  const { size, resumes } = grownSize({ size: before?.size ?? 0, staying, unfinished }, options);
  if (to !== undefined && to < Math.min(staying, before?.size ?? 0)) {
    throw new UsageError(`The group ${group.name} already has ${counted(staying, 'minion')}.`, {
      remedy: `To have ${to}, run \`kube-up shrink --to ${to} --group ${group.name}\`.`,
    });
  }
  const groups = (before ? stored.groups : [...stored.groups, group]).map((one) =>
    one.name === group.name ? { ...group, size } : one,
  );
  const settings = { ...stored, groups };
  crossCheck(settings);
  return {
    settings,
    resize: { command: 'grow', group: group.name, count },
    notices: resumes ? [`Finishing the earlier grow to ${counted(size, 'minion')}, and starting no other.`] : [],
  };
}
