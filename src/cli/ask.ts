import { createInterface } from 'node:readline';
import { UsageError } from '../base/errors.js';
import type { Question } from '../base/progress.js';
import type { Display } from './display.js';
import { isCi, printable } from './views/paint.js';

interface AskOptions {
  readonly yes: boolean;
  readonly display: Display;
  readonly signal: AbortSignal;
}

// A job's terminal has nobody at it.
const canAsk = (): boolean => process.stdin.isTTY && !isCi(process.env);

/** The plan is always shown. Only --yes, or a person at a terminal, agrees to it. */
export async function ask({ lines, prompt }: Question, { yes, display, signal }: AskOptions): Promise<boolean> {
  display.say([...lines, '']);
  if (yes) return true;
  if (!canAsk()) {
    throw new UsageError('Nothing was changed: there is no terminal to ask on.', {
      remedy: 'Add --yes to go ahead with this plan.',
    });
  }
  const answer = await display.whileHidden(() => readAnswer(`${prompt} [y/N] `, signal));
  return /^y(es)?$/i.test(answer.trim());
}

/** Nothing, if there is nobody to ask. */
export function mfaQuestion(display: Display, signal: AbortSignal): ((serial: string) => Promise<string>) | undefined {
  if (!canAsk()) return undefined;
  return async (serial) => {
    const code = await display.whileHidden(() => readAnswer(`MFA code for ${printable(serial)}: `, signal));
    signal.throwIfAborted();
    return code;
  };
}

/** Ctrl-C and Ctrl-D answer nothing. */
function readAnswer(prompt: string, signal: AbortSignal): Promise<string> {
  const reader = createInterface({ input: process.stdin, terminal: false, signal });
  process.stderr.write(prompt);
  return new Promise<string>((resolve) => {
    reader.once('line', resolve).once('close', () => resolve(''));
  }).finally(() => {
    reader.close();
    process.stderr.write('\n');
  });
}
