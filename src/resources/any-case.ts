import * as z from 'zod';

/** A map whose keys are matched in any case, as Go does. Other keys are dropped. */
export function anyCase<S extends z.ZodRawShape>(shape: S): z.ZodType<z.output<z.ZodObject<S>>> {
  const names = new Map(Object.keys(shape).map((name) => [name.toLowerCase(), name]));
  return z.preprocess((value) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, field]) => [names.get(key.toLowerCase()) ?? key, field]),
    );
  }, z.object(shape));
}
