// Stored objects are never changed, so each version shares what it can with the one before.
import { type JsonPatchStep, KubeApiError } from '../../../../src/kube/index.js';

type Fields = Record<string, unknown>;

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** As a value arrives when it is sent as JSON. What it has of `stored` needs no copy. */
export function copyOf<T>(value: T, stored?: unknown): T {
  if (value === stored || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item: unknown) => copyOf(item)) as T;
  const copy = {} as T;
  for (const key in value) if (value[key] !== undefined) copy[key] = copyOf(value[key], (stored as T)?.[key]);
  return copy;
}

/** Applies a JSON merge patch. */
export function merged(target: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return copyOf(patch);
  const result = isFields(target) ? { ...target } : {};
  for (const key in patch) {
    if (patch[key] === null) delete result[key];
    else if (patch[key] !== undefined) result[key] = merged(result[key], patch[key]);
  }
  return result;
}

export function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b) return false;
  for (const key in a) if (!isSame((a as Fields)[key], (b as Fields)[key])) return false;
  for (const key in b) if (!(key in a) && (b as Fields)[key] !== undefined) return false;
  return true;
}

/** Applies one step of a JSON patch. The paths that are sent lead through objects only. */
export function stepped(target: unknown, step: JsonPatchStep, path = step.path.split('/').slice(1)): unknown {
  const [key = '', ...rest] = path.map((part) => part.replaceAll('~1', '/').replaceAll('~0', '~'));
  const rejected = () => new KubeApiError({ code: 422, reason: 'Invalid', message: `API: ${step.path} failed` });
  if (!isFields(target)) throw rejected();
  if (rest.length > 0) return { ...target, [key]: stepped(target[key], step, path.slice(1)) };
  if (step.op === 'test' ? !isSame(target[key], step.value) : step.op !== 'add' && !(key in target)) throw rejected();
  return step.op === 'test'
    ? target
    : { ...target, [key]: step.op === 'remove' ? undefined : copyOf(step.value, target[key]) };
}
