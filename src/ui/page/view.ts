// What the reader is looking at. It lives in the address's fragment, so the address can be shared.
import { useEffect, useState } from 'preact/hooks';
import { type Subject, SUBJECT_KINDS } from '../protocol.js';
import { hasSecretInLink } from './secrets.js';

export interface View {
  /** The cluster that a shared link was made on. */
  readonly cluster: string | null;
  readonly search: string;
  readonly subject: Subject | null;
}

export function viewIn(fragment: string): View {
  const parts = new URLSearchParams(fragment.slice(1));
  const kind = SUBJECT_KINDS.find((name) => parts.get(name));
  return {
    cluster: parts.get('cluster'),
    search: parts.get('q') ?? '',
    subject: kind ? { kind, key: parts.get(kind) ?? '' } : null,
  };
}

/** The fragment of the present view with these changes. */
export function linkTo(change: Partial<View>): string {
  const { cluster, search, subject } = { ...viewIn(location.hash), ...change };
  const parts = {
    ...(cluster && { cluster }),
    ...(search && { q: search }),
    ...(subject && { [subject.kind]: subject.key }),
  };
  return `#${new URLSearchParams(parts)}`;
}

// Setting `location.hash` would tell of the change only later, and the next key could come first.
function change(how: 'pushState' | 'replaceState', to: Partial<View>): void {
  history[how](null, '', linkTo(to));
  dispatchEvent(new Event('hashchange'));
}

export const go = (to: Partial<View>): void => change('pushState', to);

/** As `go`, but Back skips it. */
export const amend = (to: Partial<View>): void => change('replaceState', to);

export function useView(): View {
  const [view, setView] = useState(() => viewIn(location.hash));
  useEffect(() => {
    // With a secret in the address the page is about to load again, and must leave it there.
    const read = (): void => void (hasSecretInLink() || setView(viewIn(location.hash)));
    read();
    addEventListener('hashchange', read);
    return () => removeEventListener('hashchange', read);
  }, []);
  return view;
}
