// Medians, ratios and targets.
import { figure, median, table } from '../figures.js';
import type { Figures } from './scenarios.js';

/** The figures of one run, by scenario. */
export type Run = Record<string, Figures>;

interface Target {
  readonly text: string;
  /** Against NaN, for a peer that was not run, a target that needs the peer is left open. */
  readonly margin: (ours: number, peer: number, bare: number) => number;
}

interface Row {
  readonly title: string;
  readonly scenario: string;
  readonly read: (figures: Figures) => number | undefined;
  readonly target?: Target;
}

const timesLess = (factor: number, text: string): Target => ({ text, margin: (ours, peer) => peer - ours * factor });
const atMost = (limit: number): Target => ({ text: `at most ${limit}`, margin: (ours) => limit - ours });
const EITHER_SPEED: Target = {
  text: '2.5 times as fast, or 1.15 times the bare client',
  margin(ours, peer, bare) {
    const margins = [peer - 2.5 * ours, 1.15 * bare - ours].filter((margin) => !Number.isNaN(margin));
    return margins.length > 0 ? Math.max(...margins) : NaN;
  },
};
const PROCESSES = ['controller', 'API server', 'etcd', 'stand-ins'];

function rowsFor(servers: number): Row[] {
  const row = (scenario: string, name: string, title: string, target?: Target): Row => ({
    title,
    scenario,
    read: (figures) => figures[name],
    target,
  });
  const floor = Math.ceil((servers / 2) * 0.75);
  const faster = timesLess(1, 'less');
  return [
    row('scale-up', 'seconds', `0 to ${figure(servers)} Ready, s`, EITHER_SPEED),
    ...PROCESSES.map((name) => row('scale-up', `CPU: ${name}`, `  CPU of the ${name}, s`)),
    row('scale-up', 'writesPerServer', "Controller's writes per new server", atMost(4.2)),
    row('scale-up', 'mib', "Controller's memory, MiB", timesLess(1, 'no more')),
    row('rollout', 'seconds', `Rolling update of ${figure(servers / 2)}, s`, timesLess(2, 'twice as fast')),
    row('rollout', 'leastReady', '  Fewest Ready', { text: `at least ${floor}`, margin: (ours) => ours - floor }),
    row('node-loss', 'seconds', "Replacing a deleted node's servers, s", timesLess(2, 'twice as fast')),
    row('allocation', 'backToBackMs', 'One allocation, back to back, ms'),
    row('allocation', 'unbatched: backToBackMs', '  Batching off', faster),
    row('allocation', 'spacedMs', 'One allocation, 100 ms apart, ms'),
    row('allocation', 'unbatched: spacedMs', '  Batching off', faster),
    row('allocation', 'perSecond', 'Allocations a second, 50 clients'),
    row('allocation', 'unbatched: perSecond', '  Batching off'),
    {
      title: '  The better of the two',
      scenario: 'allocation',
      read: (figures) => Math.max(figures.perSecond ?? NaN, figures['unbatched: perSecond'] ?? NaN),
      target: { text: '2.5 times as many', margin: (ours, peer) => ours - 2.5 * peer },
    },
    row('allocation', 'refused', '  Requests that got no server', atMost(0)),
    row('busy-allocation', 'medianMs', 'Allocation during a scale-up, median, ms'),
    row('busy-allocation', 'p99Ms', '  99th percentile', atMost(100)),
    row('busy-allocation', 'refused', '  Requests that got no server', atMost(0)),
    row('busy-allocation', 'seconds', '  That scale-up, s'),
  ];
}

const valuesOf = (runs: readonly Run[], { scenario, read }: Omit<Row, 'title'>): number[] =>
  runs.flatMap((run) => (run[scenario] && read(run[scenario])) ?? []);

export const MISSED = 'MISSED';
const verdictOf = (margin: number): string => (Number.isNaN(margin) ? '' : margin >= 0 ? 'met' : MISSED);

function withRange(values: readonly number[]): string {
  const range = values.length > 1 ? ` (${figure(Math.min(...values))} to ${figure(Math.max(...values))})` : '';
  return figure(median(values)) + range;
}

export type Runs = Readonly<Record<'ours' | 'peer' | 'bare', readonly Run[]>>;

export function comparison(servers: number, runs: Runs): string {
  const lines = rowsFor(servers).flatMap((row) => {
    const [ours, peer, bare] = [valuesOf(runs.ours, row), valuesOf(runs.peer, row), valuesOf(runs.bare, row)];
    if (ours.length === 0) return [];
    const verdict = verdictOf(row.target?.margin(median(ours), median(peer), median(bare)) ?? NaN);
    const ratio = figure(median(peer) / median(ours));
    return [[row.title, withRange(ours), withRange(peer), ratio, withRange(bare), row.target?.text ?? '', verdict]];
  });
  const header = ['Median (range)', 'kube-up', 'Agones', 'Agones / kube-up', 'Bare client', 'Target', ''];
  return table(header, lines);
}

/** What a server costs at ten times the size, beside what it costs at the usual one. */
export function scaling(servers: number, usualRuns: readonly Run[], tenfold: Run): string {
  const costs: Record<string, Row['read']> = {
    'Time, ms': ({ seconds = NaN }) => seconds * 1000,
    "Controller's CPU, ms": (figures) => (figures['CPU: controller'] ?? NaN) * 1000,
    "API server's CPU, ms": (figures) => (figures['CPU: API server'] ?? NaN) * 1000,
    "Controller's memory, KiB": ({ mib = NaN }) => mib * 1024,
    '  Beyond that of an empty cluster': ({ mib = NaN, emptyMib = NaN }) => (mib - emptyMib) * 1024,
  };
  const lines = Object.entries(costs).map(([title, read]) => {
    const costAt = (runs: readonly Run[], size: number): number =>
      median(valuesOf(runs, { scenario: 'scale-up', read })) / size;
    const [usual, large] = [costAt(usualRuns, servers), costAt([tenfold], 10 * servers)];
    return [title, figure(usual), figure(large), figure(large / usual), verdictOf(1.5 - large / usual)];
  });
  const { otherWrites = NaN, seconds, 'CPU: controller': cpu = 0 } = tenfold.idle ?? {};
  return [
    table(['Per server', `At ${figure(servers)}`, `At ${figure(10 * servers)}`, 'Ratio', 'At most 1.5'], lines),
    `Idle for ${figure(seconds)} s: ${figure(cpu)} s of the controller's CPU, and ${otherWrites} writes but those to leases: ${verdictOf(-otherWrites)}`,
  ].join('\n\n');
}
