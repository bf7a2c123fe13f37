// How the objects of a cluster are named for people.
interface Named {
  readonly namespace?: string | null;
  readonly name: string;
}

/** With its namespace, unless that is the usual one. */
export const shortName = ({ namespace, name }: Named): string =>
  namespace && namespace !== 'default' ? `${namespace}/${name}` : name;

/** What a user may type for it, the short name first. A name may be in several namespaces. */
export const namesOfObject = ({ metadata }: { readonly metadata: Named }): string[] => [
  ...new Set([shortName(metadata), metadata.name, `${metadata.namespace}/${metadata.name}`]),
];

export const byName = (a: Named, b: Named): number =>
  (a.namespace ?? '').localeCompare(b.namespace ?? '', 'en') || a.name.localeCompare(b.name, 'en');
