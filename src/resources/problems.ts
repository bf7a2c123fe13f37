import type * as z from 'zod';
import { nearest } from '../base/nearest.js';
import type { Cause, FieldPath } from './causes.js';

/** What is wrong with one field. The message reads on from the field's name: `spec.replicas` `must be at least 0`. */
export interface Problem {
  readonly path: FieldPath;
  readonly message: string;
  /** If the API is to report anything but one invalid value. */
  readonly causes?: readonly Cause[];
}

export type Checked<T> =
  { readonly ok: true; readonly value: T } | { readonly ok: false; readonly problems: readonly Problem[] };

/** Such as `spec.ports[0].hostPort`, as Kubernetes writes it. */
export function fieldName(path: FieldPath): string {
  const step = (part: string | number): string => (/^[A-Za-z_]\w*$/.test(`${part}`) ? `.${part}` : `[${part}]`);
  return path.map(step).join('').replace(/^\./, '');
}

export const formatProblem = ({ path, message }: Problem): string => `${fieldName(path)} ${message}`.trim();

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: 'text (put it in quotes)',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};
const UNITS: Readonly<Record<string, string>> = { string: ' characters', array: ' items' };
const SEPARATOR = '\n';
const REQUIRED = 'is required';

function unknownField(key: string, known: readonly string[]): string {
  const meant = nearest(key, known, 2);
  return meant ? `is not a known field; did you mean ${meant}?` : 'is not a known field';
}

const oneOf = (values: readonly unknown[]): string =>
  `must be ${values.length > 1 ? 'one of ' : ''}${values.map(String).join(', ')}`;

const describe: z.core.$ZodErrorMap = (issue) => {
  if (issue.input === undefined) return REQUIRED;
  switch (issue.code) {
    case 'invalid_type':
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case 'invalid_value':
      return oneOf(issue.values);
    case 'too_small':
      if (issue.origin in UNITS && issue.minimum === 1) return 'must not be empty';
      return `must be ${issue.inclusive ? 'at least' : 'above'} ${issue.minimum}${UNITS[issue.origin] ?? ''}`;
    case 'too_big':
      return `must be ${issue.inclusive ? 'at most' : 'below'} ${issue.maximum}${UNITS[issue.origin] ?? ''}`;
    case 'unrecognized_keys': {
      const known = Object.keys((issue.inst as Partial<z.ZodObject> | undefined)?.shape ?? {});
      return issue.keys.map((key) => unknownField(key, known)).join(SEPARATOR);
    }
    default:
      return undefined;
  }
};

/** The types are those that the API server gives for the same fault against a CRD's schema. */
function causesOf(issue: z.core.$ZodIssue): readonly Cause[] | undefined {
  if (issue.code === 'custom' && issue.params) return issue.params.causes as Cause[];
  if (issue.message === REQUIRED) return [{ type: 'Required' }];
  switch (issue.code) {
    case 'invalid_type':
      return [{ type: 'TypeInvalid' }];
    case 'invalid_value': {
      // A schema with a message of its own lists values that are refused later.
      if (issue.message !== oneOf(issue.values)) return [{ type: 'NotSupported' }];
      const supported = issue.values.map((value) => `"${String(value)}"`).join(', ');
      return [{ type: 'NotSupported', message: `supported values: ${supported}` }];
    }
    case 'too_big':
      return issue.origin in UNITS ? [{ type: issue.origin === 'string' ? 'TooLong' : 'TooMany' }] : undefined;
    default:
      return undefined;
  }
}

/** Kubernetes reads a null field as an absent one, and YAML makes a null of every key left empty. */
export function withoutNulls<T>(value: T): T {
  if (Array.isArray(value)) return value.map(withoutNulls) as T;
  if (typeof value !== 'object' || value === null) return value;
  const present = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(present.map(([key, field]) => [key, withoutNulls(field)])) as T;
}

/** Parses a value as Kubernetes would read it, and words what is wrong, one problem a field. */
export function check<S extends z.ZodType>(schema: S, value: unknown): Checked<z.output<S>> {
  const result = schema.safeParse(withoutNulls(value), { error: describe });
  if (result.success) return { ok: true, value: result.data };
  const problems = result.error.issues.flatMap((issue): Problem[] => {
    const path = issue.path as FieldPath;
    if (issue.code !== 'unrecognized_keys') return [{ path, message: issue.message, causes: causesOf(issue) }];
    const messages = issue.message.split(SEPARATOR);
    return issue.keys.map((key, n) => ({ path: [...path, key], message: messages[n] ?? issue.message }));
  });
  return { ok: false, problems };
}
