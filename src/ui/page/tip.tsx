import type { RefObject, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';

const SHOWN_ON = ['pointerover', 'focusin'];
const HIDDEN_ON = ['pointerleave', 'focusout'];

/** Names the cell that is under the pointer, or has the keyboard's focus. */
export function Tip({ within }: { within: RefObject<HTMLElement | null> }): VNode | null {
  const [cell, setCell] = useState<HTMLElement>();
  useEffect(() => {
    const show = ({ target, type }: Event): void => {
      const wanted = type === 'focusin' ? '[data-server]:focus-visible' : '[data-server]';
      setCell(target instanceof HTMLElement && target.matches(wanted) ? target : undefined);
    };
    for (const type of SHOWN_ON) within.current?.addEventListener(type, show);
    for (const type of HIDDEN_ON) within.current?.addEventListener(type, () => setCell(undefined));
  }, []);
  if (!cell?.isConnected) return null;
  const { left, right, top } = cell.getBoundingClientRect();
  const side = left < innerWidth / 2 ? { left: `${left + scrollX}px` } : { right: `${document.body.clientWidth - right}px` };
  return (
    <div class="tip" aria-hidden="true" style={{ ...side, top: `${top + scrollY}px` }}>
      {cell.ariaLabel}
    </div>
  );
}
