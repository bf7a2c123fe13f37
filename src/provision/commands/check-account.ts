import { findAddresses, findVpcs } from '../../aws/index.js';
import { KubeUpError, messageOf } from '../../base/errors.js';
import { counted } from '../../base/text.js';
import { Catalog } from '../../machines/index.js';
import type { Check } from '../../reports/types.js';
import { placementOf } from '../network/placement.js';
import { checkVpc } from '../network/vpc-checks.js';
import type { CommandOptions } from '../options.js';
import { preflight } from '../plan/preflight.js';
import { type Session, withSession } from '../session.js';
import { settingsOf } from '../survey/facts.js';
import { type Survey, takeSurvey } from '../survey/survey.js';

const DEFAULT_QUOTA = 5;

/** What `up` checks before it creates anything, a line each. It only reads, and a failed check is no error. */
export async function checkAccount(options: CommandOptions): Promise<Check[]> {
  const checks: Check[] = [];
  let name = 'Credentials and region';
  const pass = (detail: string): void => void checks.push({ name, ok: true, detail });
  try {
    await withSession(options, async (session) => {
      const { caller, place } = session;
      pass(`${caller} in ${place.region}${place.endpoint ? ` at ${place.endpoint}` : ''}`);

      name = 'Reading EC2 and SSM';
      const survey = await takeSurvey(session, { vpc: options.settings.vpc });
      survey.store.refuseDamage();
      pass(`the cluster ${place.name} ${survey.store.cluster ? 'exists' : 'does not exist yet'}`);

      name = survey.borrowed ? 'The VPC' : 'Image, instance types and size';
      const { chosen, cautions } = await placementOf(session, survey, options.settings);
      const stored = survey.store.cluster?.settings;
      const settings = settingsOf(session, { ...options.settings, ...chosen }, stored && { ...stored, ...chosen });
      const { borrowed } = survey;
      // `up` asks only before it builds, and a boot that has failed is a reason to ask again.
      const isBuilt = borrowed?.details && cautions.length === 0;
      (isBuilt ? await checkVpc(session.aws, borrowed, borrowed.details, settings) : cautions).forEach(pass);

      name = 'Image, instance types and size';
      pass(
        `they suit ${(await preflight(session, new Catalog(session), survey, { settings, images: survey.store.cluster?.images })).zone}`,
      );

      name = 'Quotas';
      pass(await describeQuotas(session, survey, settings.masters ?? 1));
    });
  } catch (error) {
    if (!(error instanceof KubeUpError)) throw error;
    checks.push({ name, ok: false, detail: messageOf(error), remedy: error.remedy });
  }
  return checks;
}

/** The account's own quotas may be higher than the defaults, so being at one is only pointed out. */
async function describeQuotas({ aws }: Session, { inventory, borrowed }: Survey, masters: number): Promise<string> {
  const [vpcs, addresses] = await Promise.all([findVpcs(aws, {}), findAddresses(aws, {})]);
  const used = `${counted(vpcs.length, 'VPC')} and ${counted(addresses.length, 'Elastic IP')} in use`;
  const more = Math.max(0, masters - inventory.addresses.length);
  const lacksVpc = !borrowed && inventory.vpcs.length === 0 && vpcs.length >= DEFAULT_QUOTA;
  const lacksAddresses = more > 0 && addresses.length + more > DEFAULT_QUOTA;
  const need = lacksAddresses && more > 1 ? `${more} more Elastic IPs` : 'one more';
  return `${used}; the default quota is ${DEFAULT_QUOTA} of each${lacksVpc || lacksAddresses ? `, and a cluster needs ${need}` : ''}`;
}
