import type { ServerReport, UpReport } from '../../reports/types.js';
import type { Style } from './cluster.js';
import { addressesOf } from './games.js';
import { aligned, paragraphs } from './table.js';

export function nextSteps(style: Style, report: UpReport): string[] {
  const game = report.example.length > 0 ? [['allocate example', 'take a server for a match']] : [];
  const check = report.target === 'emulator' ? [] : [['check', 'prove that each minion can host a match']];
  const steps = [
    ...check,
    ['status', 'see nodes, fleets and problems'],
    ...game,
    ['grow', 'add a minion'],
    ['shrink', 'remove a minion, once its matches end'],
    ['down', report.target === 'aws' ? 'remove the cluster, which is billed until then' : 'remove the cluster'],
  ];
  const rows = steps.map(([words = '', about]) => [style.hints.command(words), style.paint('dim', `# ${about}`)]);
  return paragraphs(howToPlay(style, report.example), ['Next:', ...aligned(rows, '  ')]);
}

function howToPlay({ hints }: Style, servers: readonly ServerReport[]): string[] {
  const [first] = servers;
  if (!first) return [];
  const rows = servers.map((server) => [addressesOf(server), server.name]);
  return [
    'The example game answers UDP at:',
    ...aligned(rows, '  '),
    '',
    'Send it a datagram (the text EXIT ends that server, and the fleet replaces it):',
    `  ${hints.program} send ${addressesOf(first)} hello`,
  ];
}
