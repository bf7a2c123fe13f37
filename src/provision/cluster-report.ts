import { consoleOutput, type Instance } from '../aws/index.js';
import { SECOND } from '../base/clock.js';
import { packageVersion } from '../base/package-files.js';
import { done, notYet, waitFor } from '../base/wait.js';
import { hasScaler, zonesOf } from '../config/index.js';
import {
  comparingWith,
  consoleTail,
  drainReasonOf,
  groupOf,
  isFenced,
  isMaster,
  podRangeOf,
  slotOf,
} from '../machines/index.js';
import { pingReport } from '../reports/ping.js';
import type { ClusterReport, NodeReport, Place, Problem } from '../reports/types.js';
import { isNodeReady } from '../resources/core/index.js';
import { CLUSTER } from './graph/cluster.js';
import { type Facts, type Finding, reviewSteps } from './graph/step.js';
import { holdingsOf } from './graph/teardown.js';
import { writeKubeconfig } from './masters/connection.js';
import { slotIn } from './masters/slots.js';
import { groupReports } from './masters/scaler.js';
import { networkReport } from './network/report.js';
import type { ClusterRecord } from '../records/schemas.js';
import { launchSiteOf } from './records.js';
import { describePlace, type Session } from './session.js';
import { factsOf, storedSettingsOf } from './survey/facts.js';
import { masterIn, mastersIn, minionsIn } from './survey/inventory.js';
import { type Survey, takeSurvey } from './survey/survey.js';

const CONSOLES_SHOWN = 3;
const CATCH_UP_MS = 5 * SECOND;

/** All that is amiss: what the steps find, and the twins that a lost reply left. */
export function findingsOf(facts: Facts, goals = CLUSTER): Finding[] {
  const twins = holdingsOf(facts.twins).map(({ what }): Finding => ({
    code: 'resource-spare',
    subject: what,
    message: `${what} is a spare that nothing uses.`,
    change: { action: 'delete', what: `${what}, a spare` },
  }));
  return [...reviewSteps(goals, facts), ...twins];
}

function nodeReport(facts: Facts, instance: Instance, outdated: readonly string[]): NodeReport {
  const node = facts.cluster?.nodes.get(instance.id);
  const elasticIp = isMaster(instance) ? slotIn(facts.inventory, slotOf(instance)).address : undefined;
  const isRunning = instance.state === 'running';
  const ready = isRunning && node !== undefined && isNodeReady(node);
  return {
    id: instance.id,
    role: isMaster(instance) ? 'master' : 'minion',
    group: groupOf(instance) ?? null,
    state: instance.state,
    instanceType: instance.type,
    spot: instance.spot,
    zone: instance.zone ?? null,
    privateIp: instance.privateIp ?? null,
    publicIp: (elasticIp?.interfaceId && elasticIp.publicIp) ?? instance.publicIp ?? null,
    podCidr: podRangeOf(instance, facts.settings) ?? null,
    ready,
    readiness: isRunning && !facts.cluster ? 'Unknown' : ready ? 'Ready' : 'NotReady',
    draining: node !== undefined && drainReasonOf(node) !== undefined,
    fenced: isFenced(instance),
    outdated: isFenced(instance) ? [] : outdated,
  };
}

async function problemsOf({ aws }: Session, findings: readonly Finding[]): Promise<Problem[]> {
  const outsiders = findings.filter(({ code }) => code === 'node-not-joined' || code === 'master-booting');
  const withConsole = outsiders.slice(0, CONSOLES_SHOWN);
  const problems = await Promise.all(
    findings.map(async (finding) => {
      const { code, subject, message, remedy = 'Run `kube-up up`.' } = finding;
      const log = withConsole.includes(finding) ? await consoleOutput(aws, subject).catch(() => '') : finding.output;
      return { code, subject, message, remedy, ...(log && { output: consoleTail(log) }) };
    }),
  );
  return problems.sort((a, b) => a.code.localeCompare(b.code) || a.subject.localeCompare(b.subject));
}

/** An image that has Kubernetes already may have another patch release than the pinned one. */
function storedVersion({ target }: Place, record: ClusterRecord | undefined): string | null {
  const mayDiffer = target === 'local' || record?.settings.image !== undefined;
  return record?.master?.kubernetes ?? (mayDiffer ? undefined : record?.versions.kubernetes) ?? null;
}

/** The cluster beside its own stored settings. It also leaves a fresh kubeconfig, unless told not to. */
export async function reportOn(session: Session, survey: Survey, { writes = true } = {}): Promise<ClusterReport> {
  const { place } = session;
  const { store, inventory, cluster } = survey;
  const exists = store.cluster !== undefined || holdingsOf(survey.everything).length > 0;
  const zone = store.cluster?.settings.zone ?? inventory.subnets[0]?.zone ?? null;
  const settings = storedSettingsOf(session, store);
  // Another release's controller is no fault, so only one of this release is compared.
  const upgrades = cluster !== undefined && store.cluster?.deployedBy === packageVersion();
  const facts = await factsOf(session, survey, settings, { upgrades });
  const absent = {
    code: 'cluster-missing',
    subject: place.name,
    message: `Found nothing of ${describePlace(place)}.`,
    remedy: 'Check --name and --region, or make it with `kube-up up`.',
  };
  const minions = minionsIn(inventory).sort((a, b) => (groupOf(a) ?? '').localeCompare(groupOf(b) ?? ''));
  const master = masterIn(inventory);
  const differencesOf = comparingWith(launchSiteOf(store, settings));
  const running = master && cluster?.nodes.get(master.id)?.status?.nodeInfo?.kubeletVersion;
  return {
    ...place,
    exists,
    zone,
    zones: zonesOf({ ...settings, zone: zone ?? undefined }),
    kubernetesVersion: running ?? storedVersion(place, store.cluster),
    apiServer: cluster?.client.connection.server ?? null,
    kubeconfig: cluster && writes ? (await writeKubeconfig(session, cluster.client, inventory.addresses)).path : null,
    network: store.cluster ? networkReport(facts) : null,
    groups: groupReports(facts),
    ...(hasScaler(settings) && { decisions: facts.scaler?.status?.decisions ?? [] }),
    ...pingReport(
      settings.ping,
      inventory.addresses.toSorted((a, b) => slotOf(a) - slotOf(b)).map(({ publicIp }) => publicIp),
    ),
    nodes: [...mastersIn(inventory), ...minions].map((instance) =>
      nodeReport(facts, instance, differencesOf(instance)),
    ),
    problems: exists ? await problemsOf(session, findingsOf(facts)) : [absent],
  };
}

/** The report after a change. EC2's searches get a moment to show it, so that it is not reported as drift. */
export function reportAfterChange(session: Session, justTaken?: Survey): Promise<ClusterReport> {
  const { clock, signal } = session;
  const giveUpAt = clock.now() + CATCH_UP_MS;
  let unused = justTaken;
  return waitFor('the report', { clock, signal, everyMs: SECOND, withinMs: Infinity }, async () => {
    const report = await reportOn(session, unused ?? (await takeSurvey(session, { awaits: 'network' })));
    unused = undefined;
    const mayBeLag = report.problems.some(({ code }) =>
      /^(role|route|rule|resource|source|tags|instance|disk)-/.test(code),
    );
    return mayBeLag && clock.now() < giveUpAt ? notYet('drift') : done(report);
  });
}
