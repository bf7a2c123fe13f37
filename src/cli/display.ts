import ora, { type Ora } from 'ora';
import { type Clock, SECOND, systemClock } from '../base/clock.js';
import { formatDuration } from '../base/duration.js';
import type { ProgressEvent } from '../base/progress.js';
import type { CommandHints } from './hints.js';
import { isLive, type Paint, paintFor, printable, type Screen } from './views/paint.js';

interface RunningStep {
  readonly since: number;
  text?: string;
  loggedAt?: number;
}

const REDRAW_MS = SECOND / 4;
const COUNTER_LOG_MS = 5 * SECOND;

/** Progress on stderr: a live line for each running step on a terminal, and plain lines anywhere else. */
export class Display {
  verbose = false;
  /** Set once the cluster is known. It makes the commands in messages run as printed. */
  hints: CommandHints | undefined;
  readonly paint: Paint;
  private readonly steps = new Map<string, RunningStep>();
  private readonly spinner: Ora | undefined;
  private cancelRedraw: (() => void) | undefined;
  private hidden = false;

  constructor(
    private readonly screen: Screen,
    env: NodeJS.ProcessEnv,
    private readonly clock: Clock = systemClock,
  ) {
    this.paint = paintFor(screen, env);
    // Stdin is left alone, for Ctrl-C, our questions and sudo's.
    const options = { stream: screen, isEnabled: true, discardStdin: false, hideCursor: false, color: false } as const;
    this.spinner = isLive(screen, env) ? ora(options) : undefined;
  }

  get isBusy(): boolean {
    return this.steps.size > 0 && !this.hidden;
  }

  show(event: ProgressEvent): void {
    switch (event.kind) {
      case 'started':
        this.steps.set(event.step, { since: this.clock.now() });
        return this.spinner ? this.redraw() : this.say([`${event.step}: started`]);
      case 'update':
        return this.update(event.step, event.text);
      case 'done':
        return this.finish(event.step, 'done', this.paint('green', '✔'), event.text);
      case 'skipped':
        return this.finish(event.step, 'skipped', this.paint('dim', '-'), event.text);
      case 'failed':
        return this.finish(event.step, 'failed', this.paint('red', '✖'));
      case 'notice':
        return this.say([this.paint('yellow', printable(event.text))]);
      case 'debug':
        return this.verbose ? this.say([this.paint('dim', printable(event.text))]) : undefined;
    }
  }

  /** Lines that stay, above the live ones. */
  say(lines: readonly string[]): void {
    const text = lines.map((line) => `${this.hints?.rewrite(line) ?? line}\n`).join('');
    this.around(() => this.screen.write(text));
  }

  /** Takes the live lines away while `write` writes to the same terminal. */
  around(write: () => void): void {
    this.spinner?.stop();
    write();
    this.redraw();
  }

  async whileHidden<T>(work: () => Promise<T>): Promise<T> {
    this.hidden = true;
    this.redraw();
    try {
      return await work();
    } finally {
      this.hidden = false;
      this.redraw();
    }
  }

  stop(): void {
    this.steps.clear();
    this.redraw();
  }

  private update(name: string, text: string): void {
    const step = this.steps.get(name);
    if (!step || step.text === text) return;
    const now = this.clock.now();
    // A log needs neither every percent of a download nor each of 200 minions.
    const onlyCounted = step.text?.replace(/\d+/g, '') === text.replace(/\d+/g, '');
    step.text = text;
    if (this.spinner || (onlyCounted && now - (step.loggedAt ?? 0) < COUNTER_LOG_MS)) return;
    step.loggedAt = now;
    this.say([printable(`${name}: ${text}`)]);
  }

  private finish(name: string, outcome: string, mark: string, text?: string): void {
    const step = this.steps.get(name);
    this.steps.delete(name);
    const time = step && this.elapsed(step);
    const note = printable([text, time].filter(Boolean).join(', '));
    const detail = note && ` (${note})`;
    this.say([this.spinner ? `${mark} ${name}${this.paint('dim', detail)}` : `${name}: ${outcome}${detail}`]);
  }

  private elapsed({ since }: RunningStep): string | undefined {
    const ms = this.clock.now() - since;
    return ms < SECOND ? undefined : formatDuration(ms);
  }

  private redraw(): void {
    this.cancelRedraw?.();
    if (!this.spinner) return;
    if (!this.isBusy) return void this.spinner.stop();
    // A line that wraps, or scrolls off the top, could not be rubbed out.
    const [columns, rows] = [this.screen.columns || 80, this.screen.rows || 24];
    const lines = [...this.steps].slice(0, Math.max(1, rows - 2)).map(([name, step]) => {
      const line = `${name} (${this.elapsed(step) ?? '0s'})${step.text ? `: ${step.text}` : ''}`;
      return printable(line.replaceAll('\n', ' ')).slice(0, columns - 3);
    });
    this.spinner.text = lines.join('\n  ');
    if (!this.spinner.isSpinning) this.spinner.start();
    this.cancelRedraw = this.clock.after(REDRAW_MS, () => this.redraw());
  }
}
