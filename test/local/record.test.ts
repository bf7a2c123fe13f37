import fc from 'fast-check';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readRecord } from '../../src/local/record.js';
import { stored } from '../interfaces/stored.js';
import { seeded } from '../support/properties.js';
import { temporaryFolder } from '../support/temporary.js';

test('a file that was cut short or holds something else is no record, and is not taken for a newer one', async () => {
  const [folder, whole] = [await temporaryFolder(), stored('cloud.json').trimEnd()];
  const cut = fc.nat(whole.length - 1).map((length) => whole.slice(0, length));
  const property = fc.asyncProperty(fc.oneof(cut, fc.json({ maxDepth: 1 })), async (text) => {
    await writeFile(join(folder, 'cloud.json'), text);
    expect(await readRecord(folder)).toBeUndefined();
  });
  await fc.assert(property, seeded(30));
});
