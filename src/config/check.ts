import type * as z from 'zod';
import { badInput } from '../base/errors.js';
import { didYouMean } from '../base/nearest.js';
import { SETTING_KEYS } from './catalog.js';
import { GROUP_KEYS, settingsSchema } from './schema.js';
import type { SettingsInput } from './settings.js';

export type FieldPath = readonly PropertyKey[];

/** `groups[0].size` */
export const formatPath = (path: FieldPath): string =>
  path.map((part, n) => (typeof part === 'number' ? `[${part}]` : `${n ? '.' : ''}${String(part)}`)).join('');

/** Checks settings from one source. `placeOf` says where in that source a field is, for the error. */
export function checkSettings(input: unknown, placeOf: (path: FieldPath) => string = formatPath): SettingsInput {
  const result = settingsSchema.safeParse(input, { reportInput: true });
  if (result.success) return Object.fromEntries(Object.entries(result.data).filter(([, value]) => value !== undefined));
  throw badInput(result.error.issues.flatMap(explain).map(({ path, text }) => `${placeOf(path)}: ${text}`));
}

function explain(issue: z.core.$ZodIssue): { path: FieldPath; text: string }[] {
  const { path } = issue;
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => ({ path: [...path, key], text: unknownKey(key, path) }));
  }
  const expected = issue.code === 'invalid_key' ? (issue.issues[0]?.message ?? issue.message) : issue.message;
  return [{ path, text: `${expected}; got ${shown(issue.input)}.` }];
}

function unknownKey(key: string, parent: FieldPath): string {
  if (parent.length === 0 && (key === 'yes' || key === 'force')) return `never comes from a file. Pass --${key}.`;
  const known = parent.length === 0 ? SETTING_KEYS : parent.length === 2 ? GROUP_KEYS : ['key', 'value', 'effect'];
  return `no such setting.${didYouMean(key, known)}`;
}

function shown(input: unknown): string {
  if (input === undefined || input === null) return 'nothing';
  const text = typeof input === 'bigint' ? String(input) : (JSON.stringify(input) ?? typeof input);
  return text.length > 80 ? `${text.slice(0, 80)}…` : text;
}
