import * as z from 'zod';

/** One of the choices, the first by default. A Go client writes an empty string for one that it left unset. */
export function choice<const T extends string>(usual: T, ...others: T[]): z.ZodDefault<z.ZodType<T>> {
  return z.preprocess((value) => (value === '' ? usual : value), z.enum([usual, ...others])).default(() => usual);
}
