import { type Context, createContext, Script } from 'node:vm';
import { KubeUpError } from '../base/errors.js';

const CALL = new Script('work()');
let context: Context | undefined;

/** Runs work that never yields, and so would keep a SIGINT listener from hearing Ctrl-C until it is over. */
export function interruptible<T>(work: () => T): T {
  context = Object.assign(context ?? createContext(), { work });
  try {
    return CALL.runInContext(context, { breakOnSigint: true, displayErrors: false }) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_INTERRUPTED') throw error;
    throw new KubeUpError('Interrupted.', { remedy: 'Nothing was changed.' });
  }
}
