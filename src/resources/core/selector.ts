import { entryOf } from '../../base/collections.js';

export interface Requirement {
  key: string;
  /** In, NotIn, Exists or DoesNotExist. A node selector also has Gt and Lt. */
  operator: string;
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: Requirement[];
}

type Labels = Readonly<Record<string, string>>;

export function matchesRequirement({ key, operator, values = [] }: Requirement, labels: Labels = {}): boolean {
  const value = entryOf(labels, key);
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return wholeNumber(value) > wholeNumber(values[0]);
    case 'Lt':
      return wholeNumber(value) < wholeNumber(values[0]);
    default:
      return false;
  }
}

/** An empty selector matches everything. */
export function matchesSelector({ matchLabels, matchExpressions }: LabelSelector, labels: Labels = {}): boolean {
  for (const key in matchLabels) if (labels[key] !== matchLabels[key]) return false;
  return matchExpressions?.every((requirement) => matchesRequirement(requirement, labels)) ?? true;
}

const wholeNumber = (text = ''): number => (/^[+-]?\d+$/.test(text) ? Number(text) : NaN);
