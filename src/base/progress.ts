/** What a long operation tells its caller. Steps run side by side, so each event names its step. */
export type ProgressEvent =
  | { readonly kind: 'started'; readonly step: string }
  /** What a running step is doing or waiting for. */
  | { readonly kind: 'update'; readonly step: string; readonly text: string }
  | { readonly kind: 'done'; readonly step: string; readonly text?: string }
  | { readonly kind: 'skipped'; readonly step: string; readonly text: string }
  | { readonly kind: 'failed'; readonly step: string }
  /** Something that the user should read, tied to no step. */
  | { readonly kind: 'notice'; readonly text: string }
  /** Detail for `--verbose`, such as an API call and its request id. */
  | { readonly kind: 'debug'; readonly text: string };

export type Progress = (event: ProgressEvent) => void;

/** Runs `work` as one reported step. */
export async function reported<T>(
  progress: Progress,
  step: string,
  work: (update: (text: string) => void) => Promise<T>,
): Promise<T> {
  progress({ kind: 'started', step });
  try {
    const result = await work((text) => progress({ kind: 'update', step, text }));
    progress({ kind: 'done', step });
    return result;
  } catch (error) {
    progress({ kind: 'failed', step });
    throw error;
  }
}

/** Asked before anything is installed, paid for or deleted. */
export interface Question {
  /** What would happen, a line each. */
  readonly lines: readonly string[];
  readonly prompt: string;
}

export type Confirm = (question: Question) => Promise<boolean>;
