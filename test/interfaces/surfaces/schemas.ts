import * as z from 'zod';
import { settingsJsonSchema } from '../../../src/config/schema.js';
import { AGENT_ANNOTATIONS } from '../../../src/resources/agent.js';
import {
  allocationManifest,
  ANNOTATIONS,
  EndedServer,
  endedServerCrd,
  FINALIZER,
  LABELS,
  RESOURCES,
} from '../../../src/resources/index.js';

interface Schema {
  readonly properties?: Record<string, Schema>;
  readonly items?: Schema;
  readonly additionalProperties?: Schema | boolean;
  readonly enum?: unknown[];
  readonly [keyword: string]: unknown;
}

interface CrdSpec {
  readonly scope: string;
  readonly names: { plural: string; shortNames: string[] };
  readonly versions: {
    schema: { openAPIV3Schema: Schema };
    subresources?: object;
    selectableFields?: { jsonPath: string }[];
  }[];
}

/** A field's rules share one line, so that a new bound or a newly required field is a change and no addition. */
function* schemaPromises(path: string, schema: Schema): Generator<string> {
  const { properties = {}, items, additionalProperties, enum: choices, description, title, $schema, ...rest } = schema;
  // An object's default grows with its fields, which state their own.
  const rules = { ...rest, ...(schema.properties && { default: undefined }), ...(choices && { enum: true }) };
  yield `${path}: ${JSON.stringify(Object.fromEntries(Object.entries(rules).sort(([a], [b]) => (a < b ? -1 : 1))))}`;
  for (const choice of choices ?? []) yield `${path}: may be ${JSON.stringify(choice)}`;
  for (const [name, field] of Object.entries(properties)) yield* schemaPromises(`${path}.${name}`, field);
  if (items) yield* schemaPromises(`${path}[]`, items);
  if (typeof additionalProperties === 'object') yield* schemaPromises(`${path}.*`, additionalProperties);
}

export const settingPromises = () => schemaPromises('kube-up.yaml', settingsJsonSchema() as Schema);

export function* resourcePromises() {
  for (const resource of [...RESOURCES, { kind: EndedServer, crd: endedServerCrd }]) {
    const { kind, apiVersion } = resource.kind;
    const { scope, names, versions } = resource.crd().spec as unknown as CrdSpec;
    yield `${kind} is served as ${apiVersion} ${names.plural}, ${scope}`;
    yield* names.shortNames.map((name) => `${kind} has the short name ${name}`);
    for (const { schema, subresources = {}, selectableFields = [] } of versions) {
      yield* Object.entries(subresources).map(([name, paths]) => `${kind} has /${name} ${JSON.stringify(paths)}`);
      yield* selectableFields.map(({ jsonPath }) => `${kind} can be selected by ${jsonPath}`);
      yield* schemaPromises(kind, schema.openAPIV3Schema);
    }
  }
  yield* schemaPromises('GameServerAllocation', z.toJSONSchema(allocationManifest, { io: 'input' }) as Schema);
  yield* Object.values(LABELS).map((key) => `label ${key}`);
  yield* [...Object.values(ANNOTATIONS), ...Object.values(AGENT_ANNOTATIONS)].map((key) => `annotation ${key}`);
  yield `finalizer ${FINALIZER}`;
}
