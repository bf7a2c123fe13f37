import { type Clock, SECOND } from '../../base/clock.js';

/** All that remembering can add to the time until a server's ports and room are free for another. */
const LONGEST_HOLD_MS = SECOND;

/** The ended servers, by key, whose pods are not deleted yet because their logs are being read. */
export class PodHolds {
  private readonly held = new Set<string>();
  private listener: ((key: string) => void) | undefined;

  constructor(private readonly clock: Clock) {}

  has(key: string): boolean {
    return this.held.has(key);
  }

  onRelease(listener: (key: string) => void): void {
    this.listener = listener;
  }

  hold(key: string, until: Promise<unknown>): void {
    const release = (): void => {
      cancel();
      if (this.held.delete(key)) this.listener?.(key);
    };
    const cancel = this.clock.after(LONGEST_HOLD_MS, release);
    this.held.add(key);
    until.then(release, release);
  }
}
