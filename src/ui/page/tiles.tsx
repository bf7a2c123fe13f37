import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Sample, Summary, Totals } from '../protocol.js';
import { Chart } from './chart.js';
import type { Rows } from './connection.js';
import { figure, timeOf } from './format.js';
import { Prose } from './parts.js';

const TILES: readonly { measure: keyof Totals; title: string; unit?: string }[] = [
  { measure: 'matches', title: 'Matches' },
  { measure: 'ready', title: 'Ready servers' },
  { measure: 'refused', title: 'Refused allocations', unit: 'in the last minute' },
  { measure: 'nodes', title: 'Nodes' },
];

const Unknown = (): VNode => <b class="unknown">Unknown</b>;

interface TilesProps {
  readonly summary: Summary;
  readonly history: Rows['history'];
  readonly isStale: boolean;
}

export function Tiles({ summary: { totals, cost }, history, isStale }: TilesProps): VNode {
  // Stale charts are drawn again, to lose their colour.
  const samples = useMemo(() => [...history.values()].sort((a, b) => a.at - b.at), [history, isStale]);
  return (
    <div class="tiles">
      {TILES.map((tile) => (
        <Tile key={tile.measure} {...tile} now={totals[tile.measure]} samples={samples} />
      ))}
      <section class="tile cost" aria-label="Cost">
        <h2>Cost</h2>
        <p class="amount">
          {cost.usdPerHour === null ? <Unknown /> : <b>${cost.usdPerHour.toFixed(2)}</b>}
          {cost.usdPerHour !== null && ' an hour'}
        </p>
        <p class="muted">
          <Prose text={cost.note} />
        </p>
      </section>
    </div>
  );
}

type TileProps = (typeof TILES)[number] & { readonly now: number | null; readonly samples: readonly Sample[] };

function Tile({ measure, title, unit, now, samples }: TileProps): VNode {
  const [pointed, setPointed] = useState<number | null>(null);
  const { times, values } = useMemo(
    () => ({ times: samples.map(({ at }) => at), values: samples.map((sample) => sample[measure]) }),
    [samples],
  );
  const known = values.filter((value) => value !== null);
  const [least, most] = [figure(Math.min(...known)), figure(Math.max(...known))];
  const range = known.length === 0 ? '' : least === most ? 'steady' : `${least} to ${most}`;
  const since = times[0] === undefined ? '' : `since ${timeOf(times[0])}`;
  const then = pointed === null ? undefined : samples[pointed];
  const shown = then ? then[measure] : now;
  return (
    <section class={`tile of-${measure}${most === '0' ? ' none' : ''}`} aria-label={title}>
      <h2>{title}</h2>
      <p class="amount">
        {shown === null ? <Unknown /> : <b>{figure(shown)}</b>} {then ? `at ${timeOf(then.at)}` : shown !== null && unit}
      </p>
      <Chart label={`${title} ${since}: ${range}`} times={times} values={values} onPoint={setPointed} />
      <footer aria-hidden="true">
        <span>{since}</span>
        <span>{range}</span>
      </footer>
    </section>
  );
}
