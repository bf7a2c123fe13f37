// The local cloud's own program: one task for the CLI, or the daemon. Either reads its orders from standard input.
import { json } from 'node:stream/consumers';
import { KubeUpError, messageOf } from '../base/errors.js';
import { type DaemonInput, serve } from './daemon/serve.js';
import { SYSTEM_PATH } from './programs.js';
import { type Failure, type Request, runTask } from './tasks.js';

process.umask(0o022);
process.env.PATH = SYSTEM_PATH;

try {
  const input = await json(process.stdin);
  if (process.argv[2] === 'serve') {
    await serve(input as DaemonInput);
  } else {
    const { task, proxies } = input as Request;
    Object.assign(process.env, proxies);
    await runTask(task, (line) => process.stderr.write(`${line}\n`));
  }
} catch (error) {
  const { remedy, output } = error instanceof KubeUpError ? error : ({} as Partial<Failure>);
  const failure: Failure = { message: messageOf(error), remedy, output };
  process.stdout.write(`${JSON.stringify(failure)}\n`, () => process.exit(1));
}
