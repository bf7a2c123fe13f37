interface ErrorDetails {
  /** What the user can do about it. */
  readonly remedy?: string;
  /** Long supporting text, such as a failed program's output or the end of a console log. */
  readonly output?: string;
  readonly cause?: unknown;
}

/** A failure that we understand: it is shown without a stack trace. */
export class KubeUpError extends Error {
  override readonly name: string = 'KubeUpError';
  readonly remedy: string | undefined;
  readonly output: string | undefined;

  constructor(message: string, { remedy, output, cause }: ErrorDetails = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.remedy = remedy;
    this.output = output;
  }
}

/** Bad flags, settings or files. Nothing has changed, and the CLI exits 2. */
export class UsageError extends KubeUpError {
  override readonly name: string = 'UsageError';
}

/** A wait ran out of time. */
export class DeadlineError extends KubeUpError {
  override readonly name: string = 'DeadlineError';
}

const MOST_FAULTS_SHOWN = 20;

/** One error for every fault found, so that a single run shows them all. */
export function badInput(faults: readonly string[], remedy?: string): UsageError {
  const rest = faults.length > MOST_FAULTS_SHOWN ? [`… and ${faults.length - MOST_FAULTS_SHOWN} more.`] : [];
  return new UsageError([...faults.slice(0, MOST_FAULTS_SHOWN), ...rest].join('\n'), { remedy });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code of a failed system call, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
