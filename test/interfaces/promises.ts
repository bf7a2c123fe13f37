// An interface is a set of lines, each of which promises one thing. So a change shows as a promise that has gone.
import { existsSync, readFileSync } from 'node:fs';
import { packagePath } from '../../src/base/package-files.js';
import { commandPromises } from './surfaces/commands.js';
import { metricPromises } from './surfaces/metrics.js';
import { problemPromises } from './surfaces/problems.js';
import { routePromises } from './surfaces/routes.js';
import { resourcePromises, settingPromises } from './surfaces/schemas.js';
import { jsonPromises, libraryPromises } from './surfaces/types.js';

export const SURFACES = Object.entries({
  commands: commandPromises,
  settings: settingPromises,
  json: jsonPromises,
  problems: problemPromises,
  library: libraryPromises,
  resources: resourcePromises,
  routes: routePromises,
  metrics: metricPromises,
}).map(([name, read]) => ({ name, read, file: `test/interfaces/released/${name}.txt` }));

type Surface = (typeof SURFACES)[number];

export function compare({ read, file }: Surface) {
  const path = packagePath(file);
  const released = new Set(existsSync(path) ? readFileSync(path, 'utf8').split(/\r?\n/).filter(Boolean) : []);
  const offered = new Set(read());
  return {
    offered: [...offered].sort(),
    broken: [...released].filter((line) => !offered.has(line)),
    added: [...offered].filter((line) => !released.has(line)),
  };
}

export const whyKept = ({ file }: Surface) =>
  `Programs written against a release rely on these lines of ${file}, which no longer hold. ` +
  'Keep the old way working beside the new one. Only if no such program can notice, delete the lines by hand';
