import { KubeUpError, UsageError } from '../base/errors.js';
import { didYouMean } from '../base/nearest.js';
import { firstFew } from '../base/text.js';
import { type Ref, refOf } from '../kube/index.js';

const MOST_LISTED = 8;

/** The one item with this name, or else the one whose name starts so. The first of its names is the one shown. */
export function pickByPrefix<T>(
  noun: string,
  typed: string,
  items: readonly T[],
  namesOf: (item: T) => readonly string[],
): T {
  // An unset shell variable must not pick the only one there is.
  if (typed === '') throw new UsageError(`The name of the ${noun} is empty.`);
  const matches = matching(typed, items, namesOf);
  const listed = (some: readonly T[]): string =>
    firstFew(some.map((item) => namesOf(item)[0] ?? '').sort(), MOST_LISTED);
  const [first] = matches;
  if (matches.length > 1) {
    throw new UsageError(`${typed} could be any of: ${listed(matches)}.`, { remedy: 'Type more of the name.' });
  }
  if (first !== undefined) return first;
  throw new KubeUpError(
    `Found no ${noun} named ${JSON.stringify(typed)}.${didYouMean(typed, items.flatMap(namesOf))}`,
    {
      remedy: items.length > 0 ? `There are: ${listed(items)}.` : undefined,
    },
  );
}

/** For a name that is not looked up, and so must be whole. Like any other, it may be `NAMESPACE/NAME`. */
export function wholeRef(typed: string, within: string | undefined): Required<Ref> {
  const { name, namespace: written } = refOf(typed);
  const namespace = written || (within ?? 'default');
  if (namespace === (within ?? namespace)) return { name, namespace };
  throw new UsageError(`${typed} is not in the namespace ${within}.`, {
    remedy: `Give --namespace ${namespace}, or the name alone.`,
  });
}

/** The first of these lists in which the name is whole, else the first in which it starts one, else all together. */
export function likeliest<T>(typed: string, lists: readonly T[][], namesOf: (item: T) => readonly string[]): T[] {
  return (
    lists.find((items) => items.some((item) => namesOf(item).includes(typed))) ??
    lists.find((items) => matching(typed, items, namesOf).length > 0) ??
    lists.flat()
  );
}

/** Those that have this name, or else those whose names start so. */
export function matching<T>(typed: string, items: readonly T[], namesOf: (item: T) => readonly string[]): T[] {
  const exact = items.filter((item) => namesOf(item).includes(typed));
  // Without this, `d` would pick everything in the namespace `default`.
  const starts = (name: string): boolean => name.startsWith(typed) && name.includes('/') === typed.includes('/');
  return exact.length > 0 ? exact : items.filter((item) => namesOf(item).some(starts));
}
