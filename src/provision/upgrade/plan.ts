// What an upgrade would do to the cluster as it is. It only reads.
import { required } from '../../aws/index.js';
import { KubeUpError, UsageError } from '../../base/errors.js';
import { architectureOf, checkSettings, masterCountOf } from '../../config/index.js';
import { isNewerVersion } from '../../install/index.js';
import { type BootVersions, Catalog, isFenced, kubernetesOf, minorOf } from '../../machines/index.js';
import type { ClusterRecord, Upgrade } from '../../records/schemas.js';
import { refuseOversized } from '../../records/store.js';
import type { Change } from '../../reports/types.js';
import { refuseLostMaster } from '../masters/lost.js';
import type { UpgradeRequest } from '../requests.js';
import { unfinishedRestore } from '../restore/unfinished.js';
import type { Session } from '../session.js';
import { settingsOf } from '../survey/facts.js';
import { mastersIn, minionsIn } from '../survey/inventory.js';
import { existingRecord, refuseUnknownEndpoint, type Survey } from '../survey/survey.js';
import { versionsFor } from '../versions/resolve.js';
import { cautionsAbout, plain } from '../versions/support.js';
import { hasOldAddons } from './addons.js';
import { describeDropped } from './dropped-apis.js';
import { namesStored, nextStep, refuseBadStep, refuseUnvouchedImage, type Standing } from './rules.js';

export interface UpgradePlan {
  readonly goal: Upgrade;
  /** Whether an earlier command got the masters ready for this very version. */
  readonly isPrepared: boolean;
  readonly changes: readonly Change[];
  readonly warnings: readonly string[];
}

function standingOf({ inventory, cluster }: Survey, record: ClusterRecord): Standing {
  const all = [...mastersIn(inventory), ...minionsIn(inventory).filter((one) => !isFenced(one))];
  const machines = all.flatMap((instance) => {
    const version = cluster?.nodes.get(instance.id)?.status?.nodeInfo?.kubeletVersion ?? kubernetesOf(instance);
    return version ? [[instance.id, version] as const] : [];
  });
  return {
    current: record.versions.kubernetes,
    pending: record.upgrade?.versions.kubernetes,
    machines: new Map(machines),
  };
}

/** Nothing, if the command asks for no version beyond those that are stored. */
async function newVersions(
  session: Session,
  standing: Standing,
  text: string | undefined,
): Promise<BootVersions | undefined> {
  const wanted = text ?? nextStep(standing, (await versionsFor(session, undefined)).kubernetes);
  if (wanted === undefined || namesStored(standing, wanted)) return undefined;
  const versions = await versionsFor(session, wanted);
  const isOwnMinor = !standing.pending && plain(wanted) === `1.${minorOf(standing.current)}`;
  if (isOwnMinor && !isNewerVersion(versions.kubernetes, standing.current)) return undefined;
  refuseBadStep(standing, versions.kubernetes);
  return versions;
}

/** With one away, the restart of another would stop etcd. An upgrade that has begun may be restarting one. */
function refuseMissingMaster({ boots }: Session, survey: Survey): void {
  const { inventory, store, serving, unreachable, cluster } = survey;
  const masters = mastersIn(inventory);
  const lead = 'An upgrade needs every master to serve';
  if (masters.length < masterCountOf(store.cluster?.settings ?? {})) {
    throw new KubeUpError(`${lead}, and one is missing.`, { remedy: 'Launch it with `kube-up up`.' });
  }
  const mustServe = boots && !store.cluster?.upgrade;
  if (mustServe && unreachable) throw new KubeUpError(`${lead}. ${unreachable.message}`, unreachable);
  const away = masters.find(
    ({ id, state }) => state !== 'running' || (mustServe && !(serving.has(id) && cluster?.nodes.has(id))),
  );
  if (away) throw new KubeUpError(`${lead}, and ${away.id} does not.`, { remedy: 'See why with `kube-up status`.' });
}

function changesOf({ inventory }: Survey, record: ClusterRecord, { versions, image }: Upgrade): Change[] {
  const [from, to] = [plain(record.versions.kubernetes), plain(versions.kubernetes)];
  const masters = from === to ? [] : mastersIn(inventory);
  const lines = [
    ...masters.map(({ id }) => `Upgrade the master ${id} in place, from Kubernetes ${from} to ${to}`),
    `Upgrade kube-proxy and CoreDNS to those of Kubernetes ${to}`,
    ...(image && image !== record.settings.image ? [`Renew every machine, masters too, on the image ${image}`] : []),
  ];
  return [
    ...(record.settings.backups && !record.upgrade ? [{ action: 'create', what: 'A backup' } as const] : []),
    ...lines.map((what) => ({ action: 'change', what }) as const),
  ];
}

async function warningsAbout(
  session: Session,
  survey: Survey,
  record: ClusterRecord,
  goal: Upgrade,
): Promise<string[]> {
  const { kubernetes } = goal.versions;
  const { backups, image } = record.settings;
  const isNewMinor = minorOf(kubernetes) > minorOf(record.versions.kubernetes);
  const client = isNewMinor ? survey.cluster?.client : undefined;
  const sentences = [
    ...(client ? await describeDropped(client, minorOf(kubernetes), session.signal) : []),
    // The local cloud has no newer version to offer.
    ...(session.releaseSite ? cautionsAbout(kubernetes, session.clock.now()) : []),
    !backups && 'Backups are off, so there will be none to go back to. `kube-up up --backups` turns them on.',
    image && !goal.image && `If the image ${image} has Kubernetes in it, new machines keep its patch release.`,
    masterCountOf(record.settings) === 1 && 'While the only master restarts, matches go on and allocations wait.',
  ];
  return sentences.filter((sentence) => typeof sentence === 'string');
}

/** Nothing, if Kubernetes stays as it is. */
export async function planUpgrade(
  session: Session,
  survey: Survey,
  request: Pick<UpgradeRequest, 'kubernetes' | 'image'>,
): Promise<UpgradePlan | undefined> {
  const record = existingRecord(session, survey.store);
  refuseUnknownEndpoint(session, survey);
  const restoring = unfinishedRestore(record);
  if (restoring) throw new KubeUpError(restoring.message, restoring);
  refuseLostMaster({ ...survey, boots: session.boots });

  const standing = standingOf(survey, record);
  const versions = await newVersions(session, standing, request.kubernetes);
  const lags = !versions && survey.cluster && (await hasOldAddons(survey.cluster.client, standing.current));
  const begun = record.upgrade ?? (lags ? { versions: record.versions } : undefined);
  if (!versions && !begun) {
    if (request.image === undefined || request.image === record.settings.image) return undefined;
    throw new UsageError(`Kubernetes stays at ${plain(standing.current)}, and --image goes only with a new version.`, {
      remedy: `Run \`kube-up up --image ${request.image}\`, and then \`kube-up replace\`.`,
    });
  }
  const goal = { versions: required(versions ?? begun?.versions, 'versions'), image: request.image ?? begun?.image };
  refuseUnvouchedImage(
    { stored: record.settings.image, given: goal.image },
    standing.current,
    goal.versions.kubernetes,
  );
  if (request.image) {
    const settings = settingsOf(session, checkSettings({ image: request.image }), record.settings);
    await new Catalog(session).image({ settings }, architectureOf(settings.masterType));
  }
  refuseOversized({ ...record, upgrade: goal });
  refuseMissingMaster(session, survey);
  const warnings = await warningsAbout(session, survey, record, goal);
  return { goal, isPrepared: !versions, changes: changesOf(survey, record, goal), warnings };
}
