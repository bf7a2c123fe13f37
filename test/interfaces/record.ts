// Adds to released/ what the code newly offers. It never takes a line away.
import { writeFileSync } from 'node:fs';
import { packagePath } from '../../src/base/package-files.js';
import { compare, SURFACES, whyKept } from './promises.js';

for (const surface of SURFACES) {
  const { offered, broken, added } = compare(surface);
  if (broken.length > 0) {
    console.error([`${whyKept(surface)}:`, ...broken.map((line) => `- ${line}`)].join('\n'));
    console.error(['It now offers:', ...added.map((line) => `+ ${line}`)].join('\n'));
    process.exitCode = 1;
  } else {
    writeFileSync(packagePath(surface.file), `${offered.join('\n')}\n`);
    console.log(`${surface.file}: ${added.length} added`);
  }
}
