import { KubeUpError, messageOf } from '../../base/errors.js';
import { type Paint, printable } from './paint.js';

const MOST_CAUSES = 5;

export function errorLines(error: unknown, { paint, verbose }: { paint: Paint; verbose: boolean }): string[] {
  const known = error instanceof KubeUpError ? error : undefined;
  const remedy = known ? known.remedy : verbose ? undefined : 'Add --verbose to see where this came from.';
  return [
    `${paint('red', 'Error:')} ${printable(messageOf(error)).replaceAll('\n', '\n       ')}`,
    ...outputLines(paint, known?.output),
    ...(remedy ? [printable(remedy)] : []),
    ...(verbose ? stacksOf(error).map((stack) => paint('dim', printable(stack))) : []),
  ];
}

/** A failed program's output, or the end of a console log. */
export function outputLines(paint: Paint, output?: string): string[] {
  const lines = output ? printable(output).trimEnd().split('\n') : [];
  return lines.map((line) => paint('dim', `  | ${line}`));
}

// Only stacks: an error's other fields may hold a request, with its secrets.
function stacksOf(error: unknown, depth = 0): string[] {
  if (!(error instanceof Error) || depth > MOST_CAUSES) return [];
  return [`${depth ? 'Caused by: ' : ''}${error.stack}`, ...stacksOf(error.cause, depth + 1)];
}
