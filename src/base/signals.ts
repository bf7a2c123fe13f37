// Node 20 holds the sources only weakly, and a timeout that has been collected never fires.
const sourcesOf = new WeakMap<AbortSignal, readonly AbortSignal[]>();

/** Aborts with the first of those that are given. */
export function anySignal(...signals: (AbortSignal | undefined)[]): AbortSignal {
  const sources = signals.filter((signal) => signal !== undefined);
  const signal = AbortSignal.any(sources);
  sourcesOf.set(signal, sources);
  return signal;
}
