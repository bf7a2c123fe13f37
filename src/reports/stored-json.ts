import type * as z from 'zod';
import type { ConfigMap } from '../resources/core/index.js';

/** The JSON under one key of a ConfigMap. Nothing, if it is absent or someone has spoilt it. */
export function jsonIn<T>(configMap: ConfigMap | undefined, key: string, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(configMap?.data?.[key] ?? ''));
  } catch {
    return undefined;
  }
}
