import { SECOND } from '../base/clock.js';
import { KubeUpError, UsageError } from '../base/errors.js';
import { FLAG_KEYS, flagOf, TARGET_KEYS } from '../config/catalog.js';
import { type Inputs, loadSettings } from '../config/sources.js';
import { exportedVariables, readVariables } from '../config/variables.js';
import { explainFileFailure } from '../operations/failures.js';
import { ask, mfaQuestion } from './ask.js';
import { type CliSession, type Command, EXIT, GLOBAL_FLAGS } from './command.js';
import { Display } from './display.js';
import { Flags, type TypedFlags } from './flags.js';
import { CommandHints, kubeconfigFlag, programName, targetFlags } from './hints.js';
import { errorLines } from './views/error.js';
import { paintFor, printableJson } from './views/paint.js';

interface Invocation {
  readonly command: Command;
  readonly typed: TypedFlags;
  readonly operands: readonly string[];
  readonly flagVariables: readonly string[];
}

/** The one place where errors are printed. Resolves to the exit code. */
export async function runInSession(invocation: Invocation): Promise<number> {
  const display = new Display(process.stderr, process.env);
  const signal = abortOnInterrupt(display);
  try {
    const session = await openSession(invocation, display, signal);
    return (await invocation.command.run(session, invocation.operands)) ?? EXIT.done;
  } catch (thrown) {
    const error =
      signal.aborted && !(thrown instanceof KubeUpError) ? (signal.reason as unknown) : explainFileFailure(thrown);
    display.stop();
    display.say(errorLines(error, display));
    return error instanceof UsageError ? EXIT.usage : EXIT.failed;
  } finally {
    display.stop();
  }
}

async function openSession(invocation: Invocation, display: Display, signal: AbortSignal): Promise<CliSession> {
  const { command, typed, flagVariables } = invocation;
  const { env, stdout } = process;
  const cwd = process.cwd();
  const variables = await readVariables(env, cwd, flagVariables);
  // The AWS SDK reads the process's own environment.
  Object.assign(env, exportedVariables(variables));
  const flags = new Flags({ ...GLOBAL_FLAGS, ...command.flags }, typed, variables);
  display.verbose = flags.isOn('verbose');
  const [json, yes] = [flags.isOn('json'), flags.isOn('yes')];

  const inputs = { flags: settingFlags(typed), variables, cwd, file: flags.text('config') };
  const loaded = await loadSettings(inputs);
  const kubeconfig = kubeconfigOf(invocation, flags);
  const given = kubeconfig ? { ...loaded.given, local: false } : loaded.given;
  const settings = command.name.startsWith('local ') ? { ...given, local: true } : given;
  const target = kubeconfig ? [kubeconfigFlag(kubeconfig)] : targetFlags(settings, loaded, inputs.file);
  const hints = new CommandHints(programName(process.argv[1] ?? '', env), target);
  display.hints = hints;
  for (const text of [...variables.warnings, ...loaded.warnings]) display.show({ kind: 'notice', text });

  const write = (lines: readonly string[], after?: (error?: Error | null) => void): void =>
    display.around(() => stdout.write(`${lines.join('\n')}\n`, after));
  // As in `kube-up logs --follow ID | head`, which would otherwise never end. The stream reports the error first.
  const exitIfUnread = (error?: Error | null): void => void (error && setImmediate(() => process.exit(EXIT.done)));
  return {
    settings,
    kubeconfig,
    sources: loaded.sources,
    env,
    signal,
    flags,
    flagVariables,
    hints,
    paint: paintFor(stdout, env),
    progress: (event) => display.show(event),
    confirm: (question) => ask(question, { yes, display, signal }),
    login: { mfaCode: mfaQuestion(display, signal) },
    print: (value, lines) => write(json ? [printableJson(value, 2)] : lines()),
    printNext: (value, lines) => write(json ? [printableJson(value)] : lines(), exitIfUnread),
  };
}

/** A flag that picks a cluster outranks the variable. KUBECONFIG is kubectl's, and never counts. */
function kubeconfigOf({ command, typed }: Invocation, flags: Flags): string | undefined {
  // The controller has a flag of this name for itself.
  if (command.flags?.kubeconfig) return undefined;
  const [picker] = command.name.startsWith('local ')
    ? [command.name]
    : TARGET_KEYS.filter((key) => typed[key] !== undefined).map(flagOf);
  if (!picker) return flags.text('kubeconfig');
  if (typed.kubeconfig === undefined) return undefined;
  throw new UsageError(`--kubeconfig and ${picker} both pick a cluster.`, { remedy: 'Leave one of them out.' });
}

/** A repeated flag says the same as one with commas. */
function settingFlags(typed: TypedFlags): Inputs['flags'] {
  const joined = (value: TypedFlags[string]): unknown => (Array.isArray(value) ? value.join(',') : value);
  return Object.fromEntries(FLAG_KEYS.map((key) => [key, joined(typed[key])]));
}

function abortOnInterrupt(display: Display): AbortSignal {
  const controller = new AbortController();
  let firstAt = 0;
  const interrupt = (): void => {
    if (!controller.signal.aborted) {
      firstAt = Date.now();
      if (display.isBusy) display.say(['Stopping. Press Ctrl-C again to stop at once.']);
      controller.abort(new KubeUpError('Interrupted.', { remedy: 'Run the same command again to go on.' }));
      // Under npm or npx one Ctrl-C arrives twice: from the terminal, and passed on.
    } else if (Date.now() - firstAt > SECOND) {
      display.stop();
      display.say(['Stopped. Run the same command again to go on, or `kube-up down` to remove the cluster.']);
      process.exit(EXIT.failed);
    }
  };
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, interrupt);
  return controller.signal;
}
