import { expect, test } from 'vitest';
import { compare, SURFACES, whyKept } from './promises.js';

test.each(SURFACES)('$name: what was released still holds, and what is new is recorded', (surface) => {
  const { broken, added } = compare(surface);
  expect.soft(broken, whyKept(surface)).toEqual([]);
  expect.soft(added, 'These are new. To promise them for good, run `npm run record-interfaces`').toEqual([]);
});
