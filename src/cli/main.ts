#!/usr/bin/env node
import { systemCode } from '../base/errors.js';
import { runProgram } from './program.js';

// As in `kube-up logs | head`. A command that is changing the cloud carries on without its reader.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (systemCode(error) !== 'EPIPE' && systemCode(error) !== 'EIO') throw error;
  });
}

const code = await runProgram(process.argv.slice(2));
// After Ctrl-C, calls that nobody awaits any more would keep the process alive.
process.stdout.write('', () => process.stderr.write('', () => process.exit(code)));
