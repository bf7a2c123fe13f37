import type { VNode } from 'preact';
import { shortName } from '../../reports/names.js';
import type { FleetRow, ServerRow } from '../protocol.js';
import type { Rows } from './connection.js';
import { figure } from './format.js';
import { Link, List, Mark, Section, Tag } from './parts.js';
import { findFleets } from './search.js';

interface FleetsProps {
  readonly fleets: Rows['fleets'];
  readonly found: readonly ServerRow[];
  readonly search: string;
}

export function Fleets({ fleets, found, search }: FleetsProps): VNode {
  const fitting = new Set(findFleets(fleets.values(), search).map(({ key }) => key));
  if (search) for (const { namespace, fleet } of found) if (fleet) fitting.add(shortName({ namespace, name: fleet }));
  const shown = [...fleets.values()].filter(({ key }) => fitting.has(key)).sort((a, b) => a.key.localeCompare(b.key));
  return (
    <Section title="Fleets" count={shown.length}>
      {shown.length === 0 ? (
        <p class="empty">{fleets.size === 0 ? 'There is no fleet.' : 'No fleet fits.'}</p>
      ) : (
        <List items={shown} first={6}>
          {(fleet) => <Fleet key={fleet.key} fleet={fleet} />}
        </List>
      )}
    </Section>
  );
}

function Fleet({ fleet }: { fleet: FleetRow }): VNode {
  const { key, badge, size, servers, matches, ready, updated, message, autoscaler } = fleet;
  const share = (count: number): { width: string } => ({ width: `${(100 * count) / Math.max(1, size, servers)}%` });
  return (
    <li class="fleet">
      <div class="line">
        <Link to={{ kind: 'fleet', key }}>{key}</Link>
        <Tag badge={badge} />
      </div>
      <div class="stack" aria-hidden="true">
        {matches > 0 && <i class="allocated" style={share(matches)} />}
        {ready > 0 && <i class="ready" style={share(ready)} />}
      </div>
      <div class="line numbers">
        <span>
          <Mark of="allocated" /> <b>{figure(matches)}</b> in a match
        </span>
        <span>
          <Mark of="ready" /> <b>{figure(ready)}</b> Ready
        </span>
        <span class="last">
          of <b>{figure(size)}</b>
        </span>
      </div>
      {updated < servers && (
        <label class="rollout">
          Rollout: {figure(updated)} of {figure(servers)} updated
          <progress value={updated} max={servers} />
        </label>
      )}
      {message && <p class="muted">{message}</p>}
      {autoscaler && <p class="muted">{autoscaler}</p>}
    </li>
  );
}
