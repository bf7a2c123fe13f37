// All the nodes and their cells are one stop for Tab. The arrow keys move among them.
import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { go } from './view.js';

const STOPS = '[tabindex]';

export function openTarget(target: EventTarget | null): void {
  const { server, node } = target instanceof HTMLElement ? target.dataset : {};
  if (server) go({ subject: { kind: 'server', key: server } });
  else if (node) go({ subject: { kind: 'node', key: node } });
}

const stopsIn = (card: Element | null | undefined): HTMLElement[] => [
  ...(card?.querySelectorAll<HTMLElement>(STOPS) ?? []),
];

function destination(key: string, from: HTMLElement, card: HTMLElement): HTMLElement | undefined {
  const own = stopsIn(card);
  const at = own.indexOf(from);
  const [before, after] = [stopsIn(card.previousElementSibling), stopsIn(card.nextElementSibling)];
  const moves: Record<string, HTMLElement | undefined> = {
    ArrowRight: own[at + 1] ?? after[0],
    ArrowLeft: own[at - 1] ?? before.at(-1),
    ArrowDown: after[0],
    ArrowUp: at > 0 ? own[0] : before[0],
    Home: stopsIn(card.parentElement?.firstElementChild)[0],
    End: stopsIn(card.parentElement?.lastElementChild)[0],
  };
  return key in moves ? (moves[key] ?? from) : undefined;
}

const cardOf = (target: EventTarget | null): HTMLElement | null =>
  target instanceof HTMLElement ? target.closest('[data-card]') : null;

function onKeyDown(event: KeyboardEvent): void {
  const { key, target } = event;
  const card = cardOf(target);
  if (!card || event.altKey || event.ctrlKey || event.metaKey) return;
  const opens = key === 'Enter' || key === ' ';
  const next = destination(key, target as HTMLElement, card);
  if (opens || next) event.preventDefault();
  if (opens) openTarget(target);
  else next?.focus();
}

interface Roving {
  /** The card at which Tab stops. */
  readonly stop: string | undefined;
  readonly handlers: { onKeyDown(event: KeyboardEvent): void; onFocusIn(event: FocusEvent): void };
}

export function useRovingFocus(map: RefObject<HTMLElement | null>, cards: readonly string[]): Roving {
  const [visited, setVisited] = useState<string>();
  const focused = useRef<EventTarget>(null);
  // A server may end while its cell has the focus.
  useLayoutEffect(() => {
    if (!(focused.current instanceof HTMLElement) || focused.current.isConnected) return;
    if (document.querySelector('dialog[open]')) return;
    focused.current = null;
    if (document.activeElement !== document.body) return;
    map.current?.querySelector<HTMLElement>('[tabindex="0"]')?.focus({ preventScroll: true });
  });
  const onFocusIn = ({ target }: FocusEvent): void => {
    focused.current = target;
    setVisited(cardOf(target)?.dataset.card);
  };
  return { stop: cards.find((key) => key === visited) ?? cards[0], handlers: { onKeyDown, onFocusIn } };
}
