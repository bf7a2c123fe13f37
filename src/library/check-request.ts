// JavaScript can pass what the types forbid. Read loosely, `force: 'false'` or `deadlineMs: null` would end matches.
import { inspect } from 'node:util';
import * as z from 'zod';
import { badInput } from '../base/errors.js';

// Null reads as false, as it did in the first release.
const flag = z.boolean('expected true or false').nullish();
const text = z.string('expected text').min(1, 'expected text');
const milliseconds = z.custom((value) => typeof value === 'number' && value >= 0, 'expected a number from 0');

const request = z
  .object({
    dryRun: flag,
    force: flag,
    machines: flag,
    internet: flag,
    keepImage: flag,
    keepBackups: flag,
    incoming: flag,
    deadlineMs: milliseconds,
    // A filter that matched nothing must not have kube-up choose the machines.
    nodes: z.array(text, 'expected a list of ids').min(1, 'expected at least one id'),
    kubernetes: text,
    image: text,
    backup: text,
  })
  .partial();

/** Returns its argument. Counts, names and the terms of a link are checked by the commands, for the CLI too. */
export function checked<T extends object>(given: T): T {
  const { error } = request.safeParse(given, { reportInput: true });
  if (!error) return given;
  const faults = error.issues.map(
    ({ path, message, input }) => `${path.join('.')}: ${message}; got ${inspect(input)}.`,
  );
  throw badInput(faults, 'Correct the option, or leave it out. Nothing was changed.');
}
