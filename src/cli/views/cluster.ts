import { groupBy } from '../../base/collections.js';
import { counted } from '../../base/text.js';
import type {
  ChangeReport,
  ClusterReport,
  ClusterSummary,
  NodeReport,
  Place,
  Plan,
  Problem,
} from '../../reports/types.js';
import type { CliSession } from '../command.js';
import { outputLines } from './error.js';
import { type Paint, printable } from './paint.js';
import { scalingLines } from './scaler.js';
import { type Columns, paragraphs, table } from './table.js';

export type Style = Pick<CliSession, 'paint' | 'hints'>;

export function placeText({ target, region, account, endpoint }: Place): string {
  if (target === 'local') return 'on this machine';
  return target === 'aws' ? `in ${region}, account ${account}` : `in ${region} on the emulator at ${endpoint}`;
}

export function headline({ paint }: Style, report: ClusterReport): string[] {
  const { name, nodes, target, kubernetesVersion } = report;
  const withRole = (wanted: string): number => nodes.filter(({ role }) => role === wanted).length;
  const size = `${counted(withRole('master'), 'master')} and ${counted(withRole('minion'), 'minion')}`;
  const title = `Cluster ${paint('bold', name)} ${placeText(report)}: ${size}`;
  if (target === 'emulator') return [`${title}.`, 'An emulator keeps only records: nothing boots there.'];
  return [`${title}${kubernetesVersion ? `, Kubernetes ${kubernetesVersion}` : ''}.`];
}

export const clusterTable = (paint: Paint, clusters: readonly ClusterSummary[]): string[] =>
  table(paint, clusters, {
    CLUSTER: ({ name }) => name,
    REGION: ({ region }) => region,
    MASTER: ({ master }) => master,
    MINIONS: ({ minions }) => minions,
  });

export function nodeColumns({ target, nodes }: ClusterReport): Columns<NodeReport> {
  const stateOf = ({ state, readiness, fenced }: NodeReport): string => {
    if (state !== 'running' || target === 'emulator') return fenced ? `${state}, fenced` : state;
    return fenced ? 'fenced' : readiness;
  };
  return {
    NODE: ({ id }) => id,
    ROLE: ({ role }) => role,
    GROUP: ({ group }) => group,
    TYPE: ({ instanceType, spot }) => (spot ? `${instanceType} (spot)` : instanceType),
    ...(new Set(nodes.map(({ zone }) => zone)).size > 1 && { ZONE: ({ zone }: NodeReport) => zone }),
    STATE: (node) => stateOf(node) + (node.draining ? ', draining' : ''),
    'PUBLIC IP': ({ publicIp }) => publicIp,
  };
}

export const pingLines = ({ ping = [] }: ClusterReport): string[] =>
  ping.map(({ address, udpPort, url }) => printable(`Players can ping ${address}:${udpPort} (UDP) and ${url}`));

const OUTDATED_SHOWN = 5;

/** No problem, since such a machine works as well as before. */
export function outdatedLines({ hints }: Style, { nodes }: ClusterReport): string[] {
  const outdated = nodes.filter((node) => node.outdated.length > 0 && !node.draining);
  if (outdated.length === 0) return [];
  const lines = [...groupBy(outdated, (node) => node.outdated.join('; '))].map(([why, same]) => {
    const ids = same.slice(0, OUTDATED_SHOWN).map(({ id }) => id);
    return `- ${ids.join(', ')}${same.length > ids.length ? ` and ${same.length - ids.length} more` : ''}: ${printable(why)}`;
  });
  const heading = `${counted(outdated.length, 'machine is', 'machines are')} outdated. To renew, run \`kube-up replace\`.`;
  return [hints.rewrite(heading), ...lines];
}

export function problemLines({ paint, hints }: Style, problems: readonly Omit<Problem, 'subject'>[]): string[] {
  if (problems.length === 0) return [];
  return [
    paint('red', `${counted(problems.length, 'problem')}:`),
    ...problems.flatMap(({ message, output, remedy }) => [
      `- ${printable(message).replaceAll('\n', '\n  ')}`,
      ...outputLines(paint, output),
      `  ${hints.rewrite(printable(remedy))}`,
    ]),
  ];
}

/** After a dry run it prints the plan in place of these lines, unless there was nothing to find. */
export async function printOutcome<Report extends Place & { plan: Plan; dryRun: boolean; found?: boolean }>(
  session: CliSession<Report>,
  report: Report,
  lines: () => readonly string[],
): Promise<void> {
  const { describePlan } = await import('../../provision/index.js');
  const planLines = (): string[] => paragraphs(describePlan(report, report.plan), [DRY_RUN_NOTE]);
  session.print(report, report.dryRun && report.found !== false ? planLines : lines);
}

/** Prints what a command that changes machines did or would do. */
export function printChange<Report extends ChangeReport>(
  session: CliSession<Report>,
  report: Report,
  more: string[] = [],
): Promise<void> {
  return printOutcome(session, report, () =>
    paragraphs(
      report.plan.changes.length === 0 ? ['Nothing needed changing.'] : [],
      headline(session, report),
      report.skipped.length > 0 ? [`Skipped: ${report.skipped.join(', ')}.`] : [],
      table(session.paint, report.nodes, nodeColumns(report)),
      scalingLines(report),
      pingLines(report),
      outdatedLines(session, report),
      problemLines(session, report.problems),
      more,
    ),
  );
}

export const DRY_RUN_NOTE = 'This was a dry run: nothing was changed.';
