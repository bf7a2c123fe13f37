import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { shortName } from '../../reports/names.js';
import type { EndedRow, ServerRow } from '../protocol.js';
import type { Rows } from './connection.js';
import { timeOf } from './format.js';
import { Link, List, Mark, Section } from './parts.js';
import { findEnded } from './search.js';

export const ServerList = ({ servers, first }: { servers: readonly ServerRow[]; first: number }): VNode => (
  <List items={servers} first={first}>
    {({ key, phase, state, address, ports: [port] }) => (
      <li class="line server" key={key}>
        <Mark of={phase} />
        <Link to={{ kind: 'server', key }}>{key}</Link>
        <span class="muted last">{address && port && `${address}:${port.port}`}</span>
        <span class="muted">{state}</span>
      </li>
    )}
  </List>
);

const newestFirst = (a: EndedRow, b: EndedRow): number => (a.endedAt < b.endedAt ? 1 : a.endedAt > b.endedAt ? -1 : 0);

export function Ended({ ended, search }: { ended: Rows['ended']; search: string }): VNode {
  // Matches finish all the time, and would push a crash out of sight.
  const [showsAll, setShowsAll] = useState(false);
  const isFiltered = !showsAll && !search;
  const shown = useMemo(
    () => findEnded(ended.values(), isFiltered ? 'is:failed' : search).sort(newestFirst),
    [ended, search, isFiltered],
  );
  const choice = (
    <label class="choice">
      <input type="checkbox" checked={!showsAll} onChange={() => setShowsAll(!showsAll)} /> Only failures
    </label>
  );
  return (
    <Section title="Ended servers" count={shown.length} aside={!search && ended.size > 0 && choice}>
      {shown.length === 0 ? (
        <p class="empty">{search ? 'No ended server fits.' : `No ${isFiltered ? 'failure' : 'end'} is on record.`}</p>
      ) : (
        <List items={shown} first={3}>
          {(server) => (
            <li key={server.key}>
              <div class="line">
                <Mark of={server.outcome === 'failed' ? 'failed' : 'stopping'} />
                <Link to={{ kind: 'ended', key: server.key }}>{shortName(server)}</Link>
                <time class="muted last">{timeOf(server.endedAt)}</time>
              </div>
              <p class="muted indented">{server.message}</p>
            </li>
          )}
        </List>
      )}
    </Section>
  );
}
