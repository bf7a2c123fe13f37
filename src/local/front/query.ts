import type { Ec2Call, Query } from './call.js';
import type { Xml } from './xml.js';

export interface Filter {
  readonly name: string;
  readonly values: readonly string[];
}

/** The values of the parameters whose whole names match. */
export function valuesAt(params: Query, names: RegExp): string[] {
  return Object.entries(params).flatMap(([name, value]) => (value !== undefined && names.test(name) ? [value] : []));
}

export const listAt = (params: Query, name: string): string[] =>
  valuesAt(params, new RegExp(`^${name.replaceAll('.', '\\.')}\\.\\d+$`));

export const asList = (name: string, values: readonly string[]): Query =>
  Object.fromEntries(values.map((value, n) => [`${name}.${n + 1}`, value]));

/** The members of a list of structures, such as `Tag.1.Key` and `Tag.1.Value`, without their prefix. */
export function structuresAt(params: Query, name: string): Query[] {
  const members = new Map<string, Record<string, string | undefined>>();
  for (const [key, value] of Object.entries(params)) {
    if (!key.startsWith(`${name}.`)) continue;
    const [index = '', ...field] = key.slice(name.length + 1).split('.');
    members.set(index, Object.assign(members.get(index) ?? {}, { [field.join('.')]: value }));
  }
  return [...members.values()];
}

export const asStructures = (name: string, members: readonly Query[]): Query =>
  Object.fromEntries(
    members.flatMap((member, n) =>
      Object.entries(member).map(([field, value]) => [`${name}.${n + 1}.${field}`, value]),
    ),
  );

export const without = (params: Query, names: RegExp): Query =>
  Object.fromEntries(Object.entries(params).filter(([name]) => !names.test(name)));

export const filtersOf = (params: Query): Filter[] =>
  structuresAt(params, 'Filter').map((filter) => ({ name: filter.Name ?? '', values: listAt(filter, 'Value') }));

const asFilters = (filters: readonly Filter[]): Query =>
  asStructures(
    'Filter',
    filters.map(({ name, values }) => ({ Name: name, ...asList('Value', values) })),
  );

export const where = (name: string, ...values: string[]): Query => asFilters([{ name, values }]);

/** `*` and `?` are EC2's wildcards. */
export function matchesFilter({ values }: Filter, actual: readonly string[]): boolean {
  return values.some((value) => {
    if (!/[*?]/.test(value)) return actual.includes(value);
    const literal = value.replace(/[.+^${}()|[\]\\]/g, '\\$&');
    const pattern = new RegExp(`^${literal.replace(/\*+/g, '.*').replaceAll('?', '.')}$`);
    return actual.some((candidate) => pattern.test(candidate));
  });
}

export type FilterFields = Readonly<Record<string, (item: Xml) => readonly string[]>>;

/** Keeps from the emulator the filters that it would fail on or get wrong, to apply them to its reply instead. */
export function takeFilters(call: Ec2Call, fields: FilterFields): { rest: Ec2Call; matches: (item: Xml) => boolean } {
  const filters = filtersOf(call.params);
  const taken = filters.filter(({ name }) => Object.hasOwn(fields, name));
  const left = asFilters(filters.filter((filter) => !taken.includes(filter)));
  return {
    rest: { ...call, params: { ...without(call.params, /^Filter\./), ...left } },
    matches: (item) => taken.every((filter) => matchesFilter(filter, fields[filter.name]?.(item) ?? [])),
  };
}
