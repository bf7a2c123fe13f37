import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { counted } from '../../base/text.js';
import type { Badge, Summary } from '../protocol.js';
import { Copy, Tag } from './parts.js';
import { amend, viewIn } from './view.js';

// A teammate's page may be on another port, where the link itself leads nowhere.
const SHARED_LINK = /^\s*http:\/\/127\.0\.0\.1:\d+\/(#\S*)\s*$/;

function onSearch(text: string): void {
  const [, fragment] = SHARED_LINK.exec(text) ?? [];
  amend(fragment ? viewIn(fragment) : { search: text });
}

export const CopyLink = (): VNode => (
  <Copy text={() => location.href} label="Copy link" about="A link to this view, with no secret in it" />
);

export function TopBar({ summary, search, isStale }: { summary: Summary; search: string; isStale: boolean }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target === input.current) return;
      event.preventDefault();
      input.current?.select();
      input.current?.focus();
    };
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
  const { cluster, place, namespace, problems } = summary;
  const health: Badge =
    problems.length > 0 ? { text: counted(problems.length, 'problem'), tone: 'bad' } : { text: 'No problems seen', tone: 'good' };
  return (
    <header class="bar">
      <div class="brand">
        <img src="/icon.svg" alt="" width={22} height={22} />
        <h1>{cluster}</h1>
        <span class="muted">{[place, namespace && `namespace ${namespace}`].filter(Boolean).join(' · ')}</span>
      </div>
      <div class="search" role="search">
        <input
          ref={input}
          type="search"
          aria-label="Search"
          aria-keyshortcuts="/"
          placeholder="Search by name, address or label"
          spellcheck={false}
          autocapitalize="off"
          value={search}
          onInput={({ currentTarget }) => onSearch(currentTarget.value)}
        />
        <kbd aria-hidden="true">/</kbd>
      </div>
      <div class="state" role="status">
        {!isStale && <Tag badge={health} />}
        <Tag badge={isStale ? { text: 'Stale', tone: 'bad' } : { text: 'Live', tone: 'plain' }} />
      </div>
      <CopyLink />
    </header>
  );
}
