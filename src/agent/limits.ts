const KIB = 1024;

/** What one game can make the agent hold or do. docs/sdk.md repeats these. */
export const LIMITS = {
  connectionsPerPort: 64,
  messageBytes: 128 * KIB,
  /** Further calls are refused. */
  openCalls: 256,
  /** With this many open, refusals included, a further call loses its connection. */
  openCallsAndRefusals: 1024,
  /** These are never refused, because the official SDKs do not open theirs a second time. */
  healthStreams: 4,
  watches: 32,
  /** A watcher that falls further behind loses the oldest. */
  versionsPerWatch: 16,
  /** Labels, annotations, lists and players together. Kubernetes stops at 256 KiB of annotations. */
  serverBytes: 240 * KIB,
  calls: { perSecond: 1000, burst: 4000 },
  /** This much traffic, in or out, counts as one more call. */
  bytesPerCall: 2 * KIB,
  /** Ready, Allocate and Reserve reach the API server at once, so each counts as this many calls. */
  stateCallCost: 50,
  pings: { perSecond: 1000, burst: 1000 },
  /** Writes to the API server that change no state. Changes in between are merged. */
  writes: { perSecond: 2, burst: 5 },
} as const;
