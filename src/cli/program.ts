import { Command as Parser, CommanderError, Option } from 'commander';
import { didYouMean } from '../base/nearest.js';
import { packageVersion } from '../base/package-files.js';
import { CATALOG, FLAG_KEYS, flagOf, TARGET_KEYS, variableOf } from '../config/catalog.js';
import { type Command, EXIT, GLOBAL_FLAGS } from './command.js';
import { COMMANDS, SECTIONS } from './commands/index.js';
import type { Flag, TypedFlags } from './flags.js';

const CLUSTER_KEYS = FLAG_KEYS.filter((key) => !(TARGET_KEYS as readonly string[]).includes(key));

/** The variables of every flag of every command. */
export const FLAG_VARIABLES = [
  ...new Set([...FLAG_KEYS, ...[GLOBAL_FLAGS, ...COMMANDS.map(({ flags = {} }) => flags)].flatMap(Object.keys)]),
].map(variableOf);

const PARENTS: Readonly<Record<string, string>> = {
  access: 'let a teammate in, with no AWS credentials',
  local: 'work with the cloud on this machine',
};

const FOOTER = `
With no command, kube-up runs up. To try it with no AWS account:
  kube-up --local --example
"kube-up up --help" lists the settings, such as --minions and --port-range.
They also come from variables (KUBE_UP_PORT_RANGE), .env and kube-up.yaml.
Exit codes: 0 done, 1 failed, 2 bad usage or settings.`;

/** Resolves to the exit code. */
export async function runProgram(words: readonly string[]): Promise<number> {
  let code: number = EXIT.done;
  const program = buildProgram(async (command, typed, operands) => {
    const { runInSession } = await import('./run.js');
    code = await runInSession({ command, typed, operands, flagVariables: FLAG_VARIABLES });
  });
  try {
    await program.parseAsync(words, { from: 'user' });
    return code;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  }
}

type Action = (command: Command, typed: TypedFlags, operands: string[]) => Promise<void>;

export function buildProgram(action: Action): Parser {
  const program = new Parser('kube-up')
    .description('Game servers on Kubernetes on plain EC2, from an empty AWS account or on this machine.')
    .version(packageVersion(), '-V, --version', 'print the version')
    .helpOption('-h, --help', 'show this help')
    .exitOverride()
    .configureHelp({ showGlobalOptions: true, subcommandTerm: termOf })
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error: /, 'Error: ')) })
    .showHelpAfterError('Add --help to see the usage.')
    .addHelpText('after', FOOTER);
  for (const key of TARGET_KEYS) addFlag(program, key, CATALOG[key]);
  for (const [key, flag] of Object.entries(GLOBAL_FLAGS)) addFlag(program, key, flag);
  for (const [heading, commands] of Object.entries(SECTIONS)) {
    program.commandsGroup(heading);
    for (const command of commands) addCommand(program, command, action);
  }
  return program.helpCommand('help [command]', "show a command's help");
}

function addCommand(program: Parser, command: Command, action: Action): void {
  const [first = '', second] = command.name.split(' ');
  const isDefault = command.name === 'up';
  const parent = second ? parentOf(program, first) : program;
  const parser = parent.command(second ?? first, { isDefault }).description(command.summary);
  if (command.alias) parser.alias(command.alias);
  if (command.operands) parser.arguments(command.operands);
  for (const [key, flag] of Object.entries(command.flags ?? {})) addFlag(parser, key, flag);
  const settings = command.takesSettings === true ? CLUSTER_KEYS : (command.takesSettings ?? []);
  for (const key of settings) addFlag(parser.optionsGroup('Settings:'), key, CATALOG[key]);
  // The default command is handed every mistyped one.
  parser.allowExcessArguments(isDefault).action(() => {
    const [stray] = isDefault ? parser.args : [];
    if (stray !== undefined) parser.error(`error: ${explainStray(stray, program)}`);
    return action(command, parser.optsWithGlobals(), parser.args);
  });
}

function explainStray(word: string, program: Parser): string {
  const names = program.commands.flatMap((command) => [command.name(), ...command.aliases()]);
  if (names.includes(word)) return `the command ${word} must come before its own flags.`;
  return `${JSON.stringify(word)} is not a command, and up takes no operands.${didYouMean(word, names)}`;
}

function parentOf(program: Parser, name: string): Parser {
  const existing = program.commands.find((command) => command.name() === name);
  return (
    existing ??
    program
      .command(name)
      .description(PARENTS[name] ?? '')
      .helpCommand(false)
  );
}

function termOf(parser: Parser): string {
  const operands = parser.commands.map((child) => child.name()).join('|') || parser.usage().replace('[options]', '');
  return `${[parser.name(), ...parser.aliases()].join(', ')} ${operands.trim()}`.trim();
}

function addFlag(parser: Parser, key: string, { short, value, about, fallback, many }: Flag): void {
  const syntax = `${short ? `-${short}, ` : ''}${flagOf(key)}${value ? ` <${value}>` : ''}`;
  const option = new Option(syntax, fallback === undefined ? about : `${about} (default: ${fallback})`);
  // Commander would take --no-machines for the opposite of a --machines that we do not have.
  option.negate = false;
  if (many) option.argParser((text, earlier: string[] | undefined) => [...(earlier ?? []), text]);
  parser.addOption(option);
  // A switch that a file or the cluster has turned on needs a way off.
  if (!value && key in CATALOG) parser.addOption(new Option(`--no-${flagOf(key).slice(2)}`).hideHelp());
}
