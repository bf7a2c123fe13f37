import { distance } from 'fastest-levenshtein';

const bare = (word: string): string => word.toLowerCase().replace(/[-_]/g, '');

/** The known word that a mistyped one most likely meant. */
export function nearest(word: string, known: readonly string[], mostEdits?: number): string | undefined {
  const typed = bare(word.slice(0, 100));
  const [best] = known
    .map((candidate) => ({ candidate, edits: distance(typed, bare(candidate)) }))
    .sort((a, b) => a.edits - b.edits);
  return best && best.edits <= (mostEdits ?? Math.max(2, typed.length / 2)) ? best.candidate : undefined;
}

/** A sentence to append to an error, or nothing. */
export function didYouMean(word: string, known: readonly string[]): string {
  const meant = nearest(word, known);
  return meant ? ` Did you mean ${meant}?` : '';
}
