// The model is a list of rules. It sets a timer only for what is due, so that the clock can skip the rest.
import type { Clock } from '../../../../src/base/clock.js';

/** What happens, if its rule goes on giving it for `afterMs`. */
export type Due = readonly [what: string, afterMs: number, act: () => unknown];

export class Rules {
  private readonly waiting = new Map<string, { act: Due[2]; cancel: () => void }>();

  constructor(
    private readonly clock: Clock,
    private readonly rules: () => Iterable<Due>,
    private readonly onAct: (what: string) => void,
  ) {}

  /** After every change. */
  apply() {
    const due = new Map([...this.rules()].map((one) => [one[0], one]));
    for (const [what, { cancel }] of this.waiting) if (!due.has(what) && this.waiting.delete(what)) cancel();
    for (const [what, afterMs, act] of due.values()) {
      const cancel = this.waiting.get(what)?.cancel ?? this.clock.after(afterMs, () => this.fire(what));
      this.waiting.set(what, { act, cancel });
    }
  }

  private fire(what: string) {
    const { act } = this.waiting.get(what)!;
    this.waiting.delete(what);
    this.onAct(what);
    act();
    this.apply();
  }
}
