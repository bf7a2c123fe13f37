import * as z from 'zod';
import { UsageError } from '../base/errors.js';
import type { Kind, KubeObject } from '../base/kube-object.js';
import { crdOf, type CrdParts, type CustomResourceDefinition } from './crd.js';
import { objectMetadata } from './metadata.js';
import { check, type Checked, formatProblem, type Problem } from './problems.js';

/** What is known beyond the manifest. Offline, nothing is. */
export interface AdmissionContext<T = KubeObject> {
  /** The stored object, on an update. */
  readonly previous?: T;
  /** The names of the cluster's port ranges. */
  readonly portRanges?: readonly string[];
  readonly now?: number;
}

/** One of our stored kinds: everything about it comes from one schema. */
export interface Resource<T extends KubeObject = KubeObject> {
  readonly kind: Kind<T>;
  /** The operations that go through admission. */
  readonly admitted: readonly ('CREATE' | 'UPDATE')[];
  crd(): CustomResourceDefinition;
  /** Validates a manifest and fills in its defaults. */
  admit(manifest: unknown, context?: AdmissionContext<T>): Checked<T>;
  /** The same, throwing a UsageError that lists the problems. */
  parse(manifest: unknown, context?: AdmissionContext<T>): T;
}

interface Definition<T extends KubeObject> extends CrdParts {
  readonly kind: Kind<T>;
  readonly admitted?: Resource['admitted'];
  /** Rules that need more than the spec. */
  readonly rules?: (object: T, context: AdmissionContext<T>) => Problem[];
  /** Defaults that the schema cannot state. `written` is the manifest as it came. */
  readonly complete?: (object: T, context: AdmissionContext<T>, written: T) => T;
}

export function defineResource<T extends KubeObject>(definition: Definition<T>): Resource<T> {
  const { kind, spec, admitted = ['CREATE', 'UPDATE'], rules, complete } = definition;
  const schema = z.strictObject({
    apiVersion: z.literal(kind.apiVersion).default(kind.apiVersion),
    kind: z.literal(kind.kind).default(kind.kind),
    metadata: objectMetadata,
    spec,
    status: z.unknown().optional(),
  });

  function admit(manifest: unknown, context: AdmissionContext<T> = {}): Checked<T> {
    const parsed = check(schema, manifest);
    if (!parsed.ok) return parsed;
    const object = parsed.value as unknown as T;
    const problems = rules?.(object, context) ?? [];
    if (problems.length > 0) return { ok: false, problems };
    return { ok: true, value: complete?.(object, context, manifest as T) ?? object };
  }

  function parse(manifest: unknown, context?: AdmissionContext<T>): T {
    const result = admit(manifest, context);
    if (result.ok) return result.value;
    throw new UsageError(`The ${kind.kind} is not valid: ${result.problems.map(formatProblem).join('; ')}`);
  }

  return { kind, admitted, crd: () => crdOf(definition), admit, parse };
}
