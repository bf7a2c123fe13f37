#!/usr/bin/env node
// Not imported: Node would first load every lazy part of the module, which --help has no time for.
const { existsSync, readFileSync } = process.getBuiltinModule('node:fs');

// As in `kube-up logs | head`. A command that is changing the cloud carries on without its reader.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && error.code !== 'EIO') throw error;
  });
}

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
  const code = await runProgram(words);
  // After Ctrl-C, calls that nobody awaits any more would keep the process alive.
  process.stdout.write('', () => process.stderr.write('', () => process.exit(code)));
}
