import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Details, Fact, Log, Staleness, Subject } from '../protocol.js';
import type { Rows } from './connection.js';
import { timeOf } from './format.js';
import { Command, Link, List, Mark, Section, Tag } from './parts.js';
import { findServers } from './search.js';
import { ServerList } from './servers.js';
import { StaleBanner } from './staleness.js';
import { CopyLink } from './top-bar.js';
import { go } from './view.js';

const KINDS = { server: 'Game server', ended: 'Game server', node: 'Node', fleet: 'Fleet' };
// A reader who is this near the end of a log is following it.
const NEAR_END_PX = 24;

interface PanelProps {
  readonly subject: Subject;
  /** Absent until the server has sent them. */
  readonly details: Details | undefined;
  readonly rows: Rows;
  readonly stale: Staleness | null;
}

export function DetailsPanel({ subject, details, rows, stale }: PanelProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing gives the focus back to what opened it.
    return () => element?.close();
  }, []);
  // The link that was followed has gone with the last subject.
  useLayoutEffect(() => dialog.current?.querySelector('h1')?.focus(), [subject.kind, subject.key]);
  const close = (): void => go({ subject: null });
  return (
    <dialog
      ref={dialog}
      aria-labelledby="opened"
      onCancel={close}
      onClick={({ target }) => target === dialog.current && close()}
    >
      <div class="panel">
        <header>
          <div>
            <p class="muted">{KINDS[subject.kind]}</p>
            <h1 id="opened" tabIndex={-1}>
              {details?.title ?? subject.key}
            </h1>
          </div>
          <CopyLink />
          <button type="button" onClick={close}>
            Close
          </button>
        </header>
        <StaleBanner stale={stale} />
        {details && <Body key={`${subject.kind} ${subject.key}`} details={details} rows={rows} />}
      </div>
    </dialog>
  );
}

function Body({ details, rows }: { details: Details; rows: Rows }): VNode {
  const { subject, badge, message, facts, labels, actions, events, log } = details;
  const holdsServers = subject.kind === 'node' || subject.kind === 'fleet';
  const servers = holdsServers ? findServers(rows.servers.values(), `${subject.kind}:${subject.key}`) : [];
  return (
    <div class="body">
      <div class="verdict">
        <Tag badge={badge} />
        {message && <p>{message}</p>}
      </div>
      {facts.length > 0 && <dl>{facts.map(factLine)}</dl>}
      {servers.length > 0 && (
        <Section title="Servers" count={servers.length}>
          <ServerList servers={servers} first={5} />
        </Section>
      )}
      {log && <LogView log={log} />}
      <Section title="Events">
        {typeof events === 'string' ? (
          <p class="empty">{events}</p>
        ) : (
          <List items={events} first={5}>
            {({ key, at, isWarning, reason, message, count }) => (
              <li class="dated" key={key}>
                <time class="muted">{timeOf(at)}</time>
                <p>
                  {isWarning && <Mark of="bad" />} <b>{isWarning ? `Warning: ${reason}` : reason}</b> {message}
                  {count > 1 && <span class="muted"> ({count} times)</span>}
                </p>
              </li>
            )}
          </List>
        )}
      </Section>
      {actions.length > 0 && (
        <Section title="Commands">
          {actions.map((action) => (
            <Command key={action.what} action={action} />
          ))}
        </Section>
      )}
      {labels.length > 0 && (
        <Section title="Labels">
          <ul class="labels">
            {labels.map((label) => (
              <li key={label}>{label}</li>
            ))}
          </ul>
        </Section>
      )}
    </div>
  );
}

const factLine = ({ name, value, isTime, link }: Fact): VNode => (
  <>
    <dt>{name}</dt>
    <dd>{link ? <Link to={link}>{value}</Link> : isTime ? timeOf(value) : value}</dd>
  </>
);

function LogView({ log: { title, lines, dropped, note } }: { log: Log }): VNode {
  const box = useRef<HTMLPreElement>(null);
  const isFollowing = useRef(true);
  useLayoutEffect(() => {
    if (isFollowing.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [lines]);
  const onScroll = (): void => {
    const { scrollHeight = 0, scrollTop = 0, clientHeight = 0 } = box.current ?? {};
    isFollowing.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
  };
  return (
    <Section title={title} aside={lines.length > 0 && <span class="muted">{note}</span>}>
      {lines.length === 0 ? (
        <p class="empty">{note}</p>
      ) : (
        <pre ref={box} role="log" aria-live="off" aria-label={title} tabIndex={0} onScroll={onScroll}>
          {lines.map((line, n) => (
            <span key={dropped + n}>{`${line}\n`}</span>
          ))}
        </pre>
      )}
    </Section>
  );
}
