import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useState } from 'preact/hooks';
import type { Summary } from '../protocol.js';
import type { Connection, PageState, Rows } from './connection.js';
import { DetailsPanel } from './details.js';
import { Fleets } from './fleets.js';
import { Nodes } from './nodes.js';
import { Prose, Section } from './parts.js';
import { Problems } from './problems.js';
import { Scaler } from './scaler.js';
import { findServers } from './search.js';
import { Ended, ServerList } from './servers.js';
import { StaleBanner, stalenessOf } from './staleness.js';
import { Tiles } from './tiles.js';
import { TopBar } from './top-bar.js';
import { amend, useView, type View } from './view.js';
import { Welcome } from './welcome.js';

export function App({ connection }: { connection: Connection }): VNode {
  const [state, setState] = useState(connection.state);
  useLayoutEffect(() => void (connection.onChange = setState), []);
  const view = useView();
  const { summary, rows, details } = state;
  const { subject } = view;
  const stale = stalenessOf(state);
  useEffect(() => connection.open(subject), [subject?.kind, subject?.key]);
  useEffect(() => {
    document.title = [stale && 'Stale', summary?.cluster, 'kube-up'].filter(Boolean).join(' · ');
  }, [summary?.cluster, stale === null]);
  useEffect(() => {
    if (summary && view.cluster === null) amend({ cluster: summary.cluster });
  }, [summary?.cluster, view]);

  if (!summary?.isLoaded) return <Waiting state={state} />;
  const isShown = details?.subject.kind === subject?.kind && details?.subject.key === subject?.key;
  return (
    <>
      <div class="top">
        <TopBar summary={summary} search={view.search} isStale={stale !== null} />
        <StaleBanner stale={stale} />
      </div>
      <Overview summary={summary} rows={rows} view={view} isStale={stale !== null} />
      {subject && <DetailsPanel subject={subject} details={isShown ? details : undefined} rows={rows} stale={stale} />}
    </>
  );
}

interface OverviewProps {
  readonly summary: Summary;
  readonly rows: Rows;
  readonly view: View;
  readonly isStale: boolean;
}

function Overview({ summary, rows, view, isStale }: OverviewProps): VNode {
  const search = view.search.trim();
  const found = useMemo(() => findServers(rows.servers.values(), search), [rows.servers, search]);
  const isOther = view.cluster !== null && view.cluster !== summary.cluster;
  return (
    <main class={isStale ? 'stale' : undefined}>
      {isOther && (
        <p class="note" role="alert">
          This link was made on the cluster {view.cluster}, but this page shows {summary.cluster}.{' '}
          <a href="#">Leave the link</a>
        </p>
      )}
      {summary.notes.map((note) => (
        <p class="note" key={note}>
          <Prose text={note} />
        </p>
      ))}
      <Tiles summary={summary} history={rows.history} isStale={isStale} />
      <Problems problems={summary.problems} />
      <div class="columns">
        <div class="wide">
          {rows.fleets.size + rows.servers.size === 0 && <Welcome actions={summary.actions} />}
          {search && (
            <Section title="Servers found" count={found.length}>
              {found.length > 0 ? <ServerList servers={found} first={5} /> : <p class="empty">No live server fits.</p>}
            </Section>
          )}
          <Nodes rows={rows} found={found} search={search} grow={summary.actions.grow} />
        </div>
        <div class="narrow">
          <Fleets fleets={rows.fleets} found={found} search={search} />
          <Ended ended={rows.ended} search={search} />
          <Scaler summary={summary} />
        </div>
      </div>
    </main>
  );
}

function Waiting({ state: { link, summary } }: { state: PageState }): VNode {
  const [title, text] = {
    opening: ['Connecting…', ''],
    open: [`Reading the cluster ${summary?.cluster}…`, summary?.stale?.why ?? summary?.notes.join(' ') ?? ''],
    lost: ['kube-up ui is not running', 'Start it again with `kube-up ui`.'],
    locked: [
      'This browser has yet to be let in',
      'Run `kube-up ui`, and open the link that it prints in another tab. This tab will then go on by itself.',
    ],
  }[link];
  return (
    <main class="waiting" aria-live="polite">
      <img src="/icon.svg" alt="" width={48} height={48} />
      <h1>{title}</h1>
      <p>
        <Prose text={text ?? ''} />
      </p>
    </main>
  );
}
