import type * as z from 'zod';

/** Nothing, if the text is absent, is no JSON, or does not fit the schema. */
export function jsonIn<T>(text: string | undefined, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}
