import * as z from 'zod';
import type { Kind, KubeObject } from '../base/kube-object.js';
import type { Condition } from './core/index.js';

export interface CustomResourceDefinition extends KubeObject {
  spec: Record<string, unknown>;
  status?: { conditions?: Condition[] };
}

export const CustomResourceDefinition: Kind<CustomResourceDefinition> = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  plural: 'customresourcedefinitions',
  namespaced: false,
};

export interface Column {
  readonly name: string;
  readonly jsonPath: string;
  readonly type: 'string' | 'integer' | 'boolean' | 'date';
  /** Above 0, shown only by `-o wide`. */
  readonly priority?: number;
}

export const AGE_COLUMN: Column = { name: 'Age', jsonPath: '.metadata.creationTimestamp', type: 'date' };

export interface CrdParts {
  readonly kind: Kind;
  readonly spec: z.ZodType;
  readonly status?: z.ZodType;
  readonly shortNames: readonly string[];
  readonly columns?: readonly Column[];
  readonly subresources?: object;
  readonly selectableFields?: readonly string[];
}

type Json = Record<string, unknown>;

/** For `.meta()`: the API server stores the value as it comes, and only admission checks it. */
export const OPAQUE = { 'x-kubernetes-preserve-unknown-fields': true };
/** For `.meta()` on a union of a number and text. */
export const INT_OR_STRING = { 'x-kubernetes-int-or-string': true };
/** For `.meta()`: the API server writes no defaults into this value. */
export const AS_WRITTEN = { storesDefaults: false };
/** For `.meta()` within such a value: a client that read this one without its defaults would write back zeros. */
export const WITH_DEFAULTS = { storesDefaults: true };

const KEPT = ['type', 'enum', 'required', 'description', 'maxLength', 'minItems', 'maxItems', 'maxProperties'];
const LIST_KEYS = ['x-kubernetes-list-type', 'x-kubernetes-list-map-keys'];

/** Rewrites a JSON Schema into the structural form that Kubernetes demands. */
function structural(schema: Json, withDefaults: boolean): Json {
  const defaults = Boolean(schema.storesDefaults ?? withDefaults);
  const result: Json = defaults && 'default' in schema ? { default: schema.default } : {};
  if (schema['x-kubernetes-int-or-string']) return { ...result, ...INT_OR_STRING };
  if (schema['x-kubernetes-preserve-unknown-fields']) return { ...result, type: 'object', ...OPAQUE };
  for (const key of [...KEPT, ...LIST_KEYS]) if (key in schema) result[key] = schema[key];
  for (const bound of ['minimum', 'maximum']) {
    if (Math.abs(Number(schema[bound])) < Number.MAX_SAFE_INTEGER) result[bound] = schema[bound];
  }
  for (const key of ['items', 'additionalProperties']) {
    if (typeof schema[key] === 'object') result[key] = structural(schema[key] as Json, defaults);
  }
  if (schema.properties) {
    const fields = Object.entries(schema.properties as Record<string, Json>);
    result.properties = Object.fromEntries(fields.map(([name, field]) => [name, structural(field, defaults)]));
  }
  return result;
}

export function crdOf(parts: CrdParts): CustomResourceDefinition {
  const { kind, spec, status, shortNames, columns, subresources, selectableFields } = parts;
  const [group, version] = kind.apiVersion.split('/');
  const fields = z.object({ spec, ...(status && { status: status.optional() }) });
  const schema = z.toJSONSchema(fields, { target: 'openapi-3.0', io: 'input' });
  return {
    apiVersion: CustomResourceDefinition.apiVersion,
    kind: CustomResourceDefinition.kind,
    metadata: { name: `${kind.plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: kind.kind, plural: kind.plural, singular: kind.kind.toLowerCase(), shortNames },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          schema: { openAPIV3Schema: structural(schema, true) },
          additionalPrinterColumns: columns,
          subresources,
          selectableFields: selectableFields?.map((jsonPath) => ({ jsonPath })),
        },
      ],
    },
  };
}
