import type { Command as Parser, Option } from 'commander';
import { EXIT } from '../../../src/cli/command.js';
import { buildProgram, FLAG_VARIABLES } from '../../../src/cli/program.js';
import { FOLDER_VARIABLES } from '../../../src/config/variables.js';

// What AWS sells and what Node supports move on, and a cluster keeps the ones that it was made with.
const MOVING_DEFAULTS = ['--instance-type', '--master-type', '--node-image'];

function* flagPromises(command: string, { long = '', short, required, parseArg, description }: Option) {
  const flag = `${command} ${long}`;
  yield `${flag}: ${required ? 'takes a value' : 'is a switch'}`;
  if (short) yield `${flag}: is also ${short}`;
  if (parseArg) yield `${flag}: may be repeated`;
  const usual = /\(default: (.*)\)$/.exec(description)?.[1];
  if (usual && !MOVING_DEFAULTS.includes(long)) yield `${flag}: is ${usual} by default`;
}

function* parserPromises(command: string, parser: Parser): Generator<string> {
  const operands = parser.registeredArguments;
  yield `${command}: needs ${operands.filter(({ required }) => required).length} operands`;
  for (const [n, operand] of operands.entries()) {
    yield `${command}: operand ${n + 1} is ${operand.name()}${operand.variadic ? '...' : ''}`;
  }
  for (const alias of parser.aliases()) yield `${command}: is also ${alias}`;
  for (const option of parser.options) yield* flagPromises(command, option);
  for (const child of parser.commands) yield* parserPromises(`${command} ${child.name()}`, child);
}

/** From the parser itself, so hidden flags count too. */
export const commandPromises = () => [
  ...parserPromises(
    'kube-up',
    buildProgram(async () => undefined),
  ),
  ...[...FLAG_VARIABLES, ...FOLDER_VARIABLES].map((name) => `variable ${name}`),
  ...Object.entries(EXIT).map(([meaning, code]) => `exit code ${code}: ${meaning}`),
];
