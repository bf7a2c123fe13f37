// npm test [-- SUITE... FILTER...]: installs what the suites need, then runs them with no route out.
import { execa } from 'execa';
import { delimiter } from 'node:path';
import { formatDuration } from '../src/base/duration.js';
import { messageOf } from '../src/base/errors.js';
import { installHostPrograms } from './test/host-programs.js';
import { findIsolation, runOffline } from './test/offline.js';
import { LOCALSTACK_FOLDER, type Suite, SUITES } from './test/suites.js';
import { cache, TOOLS_FOLDER } from './test/tools.js';

const words = process.argv.slice(2);
const isName = (word: string): boolean => word === 'lint' || SUITES.some(({ name }) => name === word);
const names = words.filter(isName);
const vitestWords = words.filter((word) => !isName(word));
const suites = SUITES.filter(({ name, isLong }) => (names.length === 0 ? !isLong : names.includes(name)));
const lints = words.length === 0 || names.includes('lint');

const lacking = suites.some(({ install }) => install) ? await installHostPrograms() : [];
const isolation = await findIsolation(suites.some(({ name }) => name === 'e2e' || name === 'drill'));
const host = {
  obstacle: isolation.obstacle ?? (lacking.length > 0 ? `it needs ${lacking.join(', ')}` : undefined),
  hasRoot: isolation.hasRoot,
};
const outcomes: string[] = [];

async function stage(title: string, work: () => Promise<unknown>): Promise<boolean> {
  const start = Date.now();
  const passed = await work().then(
    (result) => result !== false,
    (error: unknown) => {
      console.error(messageOf(error));
      return false;
    },
  );
  outcomes.push(`${passed ? 'passed' : 'FAILED'}   ${title} (${formatDuration(Date.now() - start)})`);
  if (!passed) process.exitCode = 1;
  return passed;
}

async function lint(): Promise<void> {
  for (const script of ['typecheck', 'lint']) await execa('npm', ['run', '--silent', script], { stdio: 'inherit' });
}

/** Whether the suite can run, once all that it needs is installed. */
async function prepare(suite: Suite): Promise<boolean> {
  const obstacle = await suite.obstacle(host);
  const { name, install } = suite;
  if (obstacle === undefined) return install ? stage(`installing for ${name}`, () => install(vitestWords)) : true;
  outcomes.push(`NOT RUN  ${name}: ${obstacle}`);
  if (process.env.CI === 'true') process.exitCode = 1;
  return false;
}

function vitest(batch: readonly Suite[]): Promise<boolean> {
  const projects = batch.flatMap(({ name }) => ['--project', name]);
  return runOffline(
    isolation,
    [process.execPath, 'node_modules/vitest/vitest.mjs', 'run', ...projects, ...vitestWords],
    {
      PATH: `${TOOLS_FOLDER}${delimiter}${process.env.PATH}`,
      KUBE_UP_CACHE: cache,
      KUBE_UP_TEST_LOCALSTACK: LOCALSTACK_FOLDER,
    },
  );
}

const [ready] = await Promise.all([Promise.all(suites.map(prepare)), lints && stage('tsc and ESLint', lint)]);
const runnable = suites.filter((_, index) => ready[index]);
if (runnable.length > 0) await stage(runnable.map(({ name }) => name).join(', '), () => vitest(runnable));
console.log(`\n${outcomes.join('\n')}`);
