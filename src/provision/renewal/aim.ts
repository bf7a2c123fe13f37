// What the first pass of a `replace` wants: it stores the renewal, and replaces the masters that were named.
import { type Instance, isAlive } from '../../aws/index.js';
import { UsageError } from '../../base/errors.js';
import { packageVersion } from '../../base/package-files.js';
import { groupNamed } from '../../config/index.js';
import { isNewerVersion } from '../../install/index.js';
import { type Catalog, groupOf, idsOf, isFenced, isMaster, minionsOf, renewalOf } from '../../machines/index.js';
import type { Aim } from '../commands/converge.js';
import { aimOfUp } from '../commands/up.js';
import { hasData, hasFirstReleaseMaster } from '../masters/slots.js';
import { instanceNamed } from '../minions/departures.js';
import type { ReplaceOptions } from '../options.js';
import { launchSiteOf, storedRenewal } from '../records.js';
import type { Session } from '../session.js';
import { storedSettingsOf } from '../survey/facts.js';
import { mastersIn } from '../survey/inventory.js';
import { existingRecord, type Survey } from '../survey/survey.js';
import { formerPins } from './images.js';
import { describeRenewal, outdatedMasters, renewalToStore } from './plan.js';

export const isForAll = ({ nodes, group }: ReplaceOptions): boolean => !nodes?.length && group === undefined;

export class FirstPass {
  /** By the last plan: whether any machine is left to renew afterwards. */
  hasSequel = false;
  /** The minions on which this command may end matches. It leaves those of an earlier or a later one alone. */
  forcible: ReadonlySet<string> = new Set();
  private named: Instance[] | undefined;

  constructor(
    private readonly catalog: Catalog,
    private readonly options: ReplaceOptions,
  ) {}

  readonly aim = async (session: Session, survey: Survey): Promise<Aim> => {
    const { catalog, options } = this;
    const { machines: seen, store } = survey;
    // The scaler cannot drop a renewal that it has finished.
    const isUnfinished = Boolean(storedRenewal(store, storedSettingsOf(session, store), seen)?.due.size);
    const record = { ...existingRecord(session, store), ...(!isUnfinished && { renewal: undefined }) };
    const usual = aimOfUp(session, survey, {});
    const { settings } = usual;
    // The start of an id could fit a replacement too.
    const named = options.nodes?.length ? (this.named ??= machinesNamed(session, survey, options.nodes)) : undefined;
    const group = options.group === undefined ? undefined : groupNamed(settings, options.group).name;
    const ids = [...(usual.retiring ?? []), ...idsOf(named ?? [])];
    const retiring = idsOf(mastersIn(survey.inventory)).filter((id) => ids.includes(id));
    if (named?.every(isMaster)) return { ...usual, retiring };

    refuseOlderRelease(record.deployedBy);
    // A renewal that has begun keeps its image, however long it takes.
    const keepsImage = options.keepImage || named !== undefined || record.renewal?.before !== undefined;
    const moved = keepsImage ? {} : await catalog.pins({ settings });
    const images = await catalog.pins({ settings, images: { ...record.images, ...moved } });
    const stored = launchSiteOf(store, settings);
    const inputs = { ...stored, images, versions: options.versions ?? stored.versions };
    const renewal = renewalToStore(seen, inputs, record, { ...options, named, group });
    const due = renewal ? renewalOf(minionsOf(seen), inputs, renewal).due : new Set();
    const own = (named ?? minionsOf(seen)).filter((one) => due.has(one.id) && (!group || group === groupOf(one)));
    this.forcible = new Set(options.force ? idsOf(own) : []);

    // No master is renewed until an upgrade that has begun has moved them all.
    const mayRenew = isForAll(options) && (options.versions || !record.upgrade);
    const masters = outdatedMasters(mayRenew ? mastersIn(survey.inventory) : [], inputs).filter(
      ({ id }) => !retiring.includes(id),
    );
    this.hasSequel = renewal !== undefined || masters.length > 0;
    const { changes, cautions } = describeRenewal(seen, inputs, record, {
      renewal,
      masters,
      forced: this.forcible.size,
    });
    const sequel = { stores: { images, renewal, formerImages: formerPins(seen, record, images) }, changes };
    const notices = record.renewal ? ['Going on with the earlier renewal.'] : [];
    return { ...usual, retiring, notices, cautions, ...(this.hasSequel && { sequel }) };
  };
}

/** To it, every machine of a later release looks outdated. */
function refuseOlderRelease(deployedBy: string | undefined): void {
  if (!isNewerVersion(deployedBy ?? '0', packageVersion())) return;
  throw new UsageError(
    `kube-up ${deployedBy} runs this cluster, and this older release would give it older machines.`,
    {
      remedy: 'Upgrade kube-up.',
    },
  );
}

/** One that has ended counts too, so that the same command finishes its work. */
function machinesNamed({ boots }: Session, survey: Survey, prefixes: readonly string[]): Instance[] {
  const named = prefixes.map((prefix) => instanceNamed(survey.inventory.instances, prefix));
  const fenced = named.find((one) => isAlive(one) && isFenced(one));
  if (fenced) {
    throw new UsageError(`${fenced.id} is fenced, and has been replaced already.`, {
      remedy: `To wait for its last match, run \`kube-up shrink --node ${fenced.id}\`.`,
    });
  }
  const hasMaster = named.some((one) => isAlive(one) && isMaster(one));
  if (survey.unreachable && hasMaster && hasFirstReleaseMaster(survey) && hasData({ ...survey, boots })) {
    throw new UsageError(
      `This master's data is on its root disk, and can be moved only while it answers. ${survey.unreachable.message}`,
      survey.unreachable,
    );
  }
  return named;
}
