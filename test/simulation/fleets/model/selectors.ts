import type { KubeObject } from '../../../../src/base/kube-object.js';
import type { Query } from '../../../../src/kube/index.js';

export type Filter = (object: KubeObject) => boolean;

function termsOf(selector = '') {
  return selector
    .split(',')
    .filter(Boolean)
    .map((term) => {
      const [, key, value] = /^([\w./-]+)=([\w.-]*)$/.exec(term) ?? [];
      if (!key) throw new Error(`The model of the API server knows only selectors of the form a=b, and got ${term}`);
      return { key, value };
    });
}

const fieldOf = (object: unknown, path: readonly string[]) =>
  path.reduce((parent, key) => (parent as Record<string, unknown> | undefined)?.[key], object) ?? '';

export function filterOf({ namespace, labelSelector, fieldSelector }: Query): Filter {
  const labels = termsOf(labelSelector);
  const fields = termsOf(fieldSelector).map(({ key, value }) => ({ path: key.split('.'), value }));
  return (object) =>
    (!namespace || object.metadata.namespace === namespace) &&
    labels.every(({ key, value }) => object.metadata.labels?.[key] === value) &&
    fields.every(({ path, value }) => fieldOf(object, path) === value);
}
