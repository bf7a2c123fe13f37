#!/usr/bin/env node
// Not imported: Node would first load every lazy part of the module, which --help has no time for.
const { existsSync, fstatSync, readFileSync, writeFileSync } = process.getBuiltinModule('node:fs');

// Node writes to a file once, and does not notice when a disk that fills up takes only a part.
if (fstatSync(1).isFile()) {
  process.stdout._write = (chunk: Buffer, _, written) => {
    try {
      writeFileSync(1, chunk);
    } catch (error) {
      return written(error as Error);
    }
    written();
  };
}

// A command that is changing the cloud carries on without its output.
let outputError: NodeJS.ErrnoException | undefined;
process.stdout.on('error', (error: Error) => (outputError ??= error));
process.stderr.on('error', () => undefined);
process.on('exit', (code) => {
  // A reader may leave, as in `kube-up logs | head`, and a terminal may close.
  if (!outputError || outputError.code === 'EPIPE' || process.stdout.isTTY) return;
  process.exitCode = code || 1;
  const remedy = 'What the command changed stays changed. Free some disk space, or send the output elsewhere.';
  process.stderr.write(`Error: Cannot write the output: ${outputError.message}.\n${remedy}\n`);
});

/** The build saves what these two print, since loading the parser takes as long as starting Node. */
function savedAnswer([word, ...rest]: readonly string[]): Buffer | undefined {
  if (rest.length > 0 || (word !== '--help' && word !== '--version')) return undefined;
  const file = new URL(`${word.slice(2)}.txt`, import.meta.url);
  return existsSync(file) ? readFileSync(file) : undefined;
}

const words = process.argv.slice(2);
const answer = savedAnswer(words);
if (answer) {
  process.stdout.write(answer);
} else {
  const { runProgram } = await import('./program.js');
  // Set at once: a Ctrl-C that cuts a write short leaves its stream stuck, and the callbacks below never run.
  process.exitCode = await runProgram(words);
  // After Ctrl-C, calls that nobody awaits any more would keep the process alive. A failed write is told of
  // only after its callback.
  process.stdout.write('', () => process.stderr.write('', () => setImmediate(() => process.exit())));
}
