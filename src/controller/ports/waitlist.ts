interface Line {
  readonly keys: Set<string>;
  why: string;
}

/**
 * Servers that wait for ports, in one line for each kind of request. A freed port wakes only the first of each line,
 * and one that leaves wakes the next, so a thousand waiting servers cost no more than one.
 */
export class Waitlist {
  private readonly lines = new Map<string, Line>();
  private readonly requestOf = new Map<string, string>();

  constructor(private readonly wake: (key: string) => void) {}

  join(key: string, request: string, why: string): void {
    if (this.requestOf.get(key) !== request) this.leave(key);
    const line = this.lines.get(request) ?? { keys: new Set<string>(), why };
    // The others would go on giving the old reason.
    if (line.why !== why) for (const other of line.keys) this.wake(other);
    line.why = why;
    line.keys.add(key);
    this.lines.set(request, line);
    this.requestOf.set(key, request);
  }

  leave(key: string): void {
    const request = this.requestOf.get(key) ?? '';
    const line = this.lines.get(request);
    if (!line) return;
    this.requestOf.delete(key);
    line.keys.delete(key);
    if (line.keys.size === 0) this.lines.delete(request);
    else this.wakeFirst(line);
  }

  wakeEachLine(): void {
    for (const line of this.lines.values()) this.wakeFirst(line);
  }

  private wakeFirst({ keys: [first] }: Line): void {
    if (first) this.wake(first);
  }
}
