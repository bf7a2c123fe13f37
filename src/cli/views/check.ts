import { counted } from '../../base/text.js';
import type { CheckReport, MinionCheck } from '../../reports/types.js';
import { problemLines, type Style } from './cluster.js';
import { printable } from './paint.js';
import { paragraphs, table } from './table.js';

export function checkLines(style: Style, report: CheckReport): string[] {
  const checked = report.minions.filter(({ outcome }) => outcome !== 'skipped');
  const skipped = report.minions.filter(({ outcome }) => outcome === 'skipped');
  const cell = (link: keyof MinionCheck['links']) => (minion: MinionCheck) =>
    minion.links[link] === 'broken' ? 'BROKEN' : (minion.links[link] ?? '-');
  const rows = table(style.paint, checked, {
    MINION: ({ id }) => id,
    ADDRESS: ({ endpoint }) => endpoint,
    GAME: cell('game'),
    UDP: cell('udp'),
    TCP: cell('tcp'),
    PODS: cell('pods'),
    DNS: cell('dns'),
    ALLOCATION: cell('allocation'),
  });
  return paragraphs(
    rows,
    skipped.map(({ id, reason }) => printable(`${id} was not checked: ${reason}.`)),
    problemLines(style, report.broken),
    verdict(style, report, checked),
  );
}

function verdict({ paint, hints }: Style, { ok, minions }: CheckReport, checked: readonly MinionCheck[]): string[] {
  if (checked.length === 0) {
    const why = minions.length > 0 ? 'no minion can take a new game' : 'the cluster has no minion';
    const remedy = 'See why with `kube-up status`, or add a minion with `kube-up grow`.';
    return [paint('red', `Nothing was checked: ${why}.`), hints.rewrite(remedy)];
  }
  const passed = checked.filter(({ outcome }) => outcome === 'passed');
  const count = `${passed.length} of ${counted(minions.length, 'minion')} passed`;
  const untried = passed.some(({ links }) => links.pods === null);
  return [
    ok ? paint('green', `The cluster can host a match: ${count}.`) : paint('red', `The check failed: ${count}.`),
    ...(untried ? ['Pod traffic was not tried where the table has a dash: no pod ran on another node.'] : []),
  ];
}
