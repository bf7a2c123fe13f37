import { isDeepStrictEqual } from 'node:util';

type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function difference(before: unknown, after: unknown): unknown {
  if (before === after) return undefined;
  if (isFields(before) && isFields(after)) return mergePatch(before, after);
  return isDeepStrictEqual(before, after) ? undefined : (after ?? null);
}

/** The JSON merge patch that turns one object into the other, or nothing if they are equal. */
export function mergePatch(before: object, after: object): Fields | undefined {
  const [from, to] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const changes = [...new Set([...from.keys(), ...to.keys()])]
    .map((key) => [key, difference(from.get(key), to.get(key))] as const)
    .filter(([, change]) => change !== undefined);
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}
