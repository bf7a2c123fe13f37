// The small pieces that several sections share.
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Action, Badge, Phase, Subject } from '../protocol.js';
import { figure } from './format.js';
import { linkTo } from './view.js';

const COPIED_MS = 1500;
const MORE_AT_ONCE = 50;
// A longer word may not fit on a phone.
const LONGEST_UNBROKEN = 24;

export const Mark = ({ of }: { of: Phase | Badge['tone'] }): VNode => <i class={`mark ${of}`} aria-hidden="true" />;

export const Tag = ({ badge }: { badge: Badge }): VNode => (
  <span class={`tag ${badge.tone}`}>
    <Mark of={badge.tone} />
    {badge.text}
  </span>
);

export const Link = ({ to, children }: { to: Subject; children: ComponentChildren }): VNode => (
  <a href={linkTo({ subject: to })}>{children}</a>
);

/** A line breaks between its words, and not at their dashes. */
const Code = ({ text }: { text: string }): VNode => (
  <code>
    {text
      .split(/( )/)
      .map((word) => (word.includes('-') && word.length <= LONGEST_UNBROKEN ? <span>{word}</span> : word))}
  </code>
);

/** Only for our own words, which put a command between backticks. A message may quote a game's. */
export const Prose = ({ text }: { text: string }): VNode => (
  <>{text.split(/`([^`]+)`/).map((part, n) => (n % 2 === 1 ? <Code text={part} /> : part))}</>
);

export function Copy({ text, label, about }: { text: () => string; label: string; about?: string }): VNode {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    const timer = isCopied ? setTimeout(() => setCopied(false), COPIED_MS) : undefined;
    return () => clearTimeout(timer);
  }, [isCopied]);
  const copy = (): void => void navigator.clipboard.writeText(text()).then(() => setCopied(true));
  return (
    <button type="button" onClick={copy} title={about} aria-live="polite">
      {isCopied ? 'Copied' : label}
    </button>
  );
}

export const Command = ({ action: { what, command } }: { action: Action }): VNode => (
  <div class="command">
    <span>{what}</span>
    <Code text={command} />
    <Copy text={() => command} label="Copy" about={`Copy ${command}`} />
  </div>
);

interface SectionProps {
  readonly title: string;
  readonly count?: number;
  readonly aside?: ComponentChildren;
  readonly children: ComponentChildren;
}

export const Section = ({ title, count, aside, children }: SectionProps): VNode => (
  <section aria-label={title}>
    <header>
      <h2>
        {title} {count !== undefined && count > 0 && <span class="count">{figure(count)}</span>}
      </h2>
      {aside}
    </header>
    {children}
  </section>
);

interface ListProps<T> {
  readonly items: readonly T[];
  /** How many are shown at first. */
  readonly first: number;
  readonly children: (item: T) => VNode;
}

export function List<T>({ items, first, children: draw }: ListProps<T>): VNode {
  const [shown, setShown] = useState(first);
  const hidden = items.length - shown;
  return (
    <ul class="list">
      {items.slice(0, shown).map(draw)}
      {hidden > 0 && (
        <li class="more" key="">
          <button type="button" onClick={() => setShown(shown + MORE_AT_ONCE)}>
            Show more ({figure(hidden)} left)
          </button>
        </li>
      )}
    </ul>
  );
}
