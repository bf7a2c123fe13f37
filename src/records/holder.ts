import { setMaxListeners } from 'node:events';
import type { Aws } from '../aws/index.js';
import type { Clock } from '../base/clock.js';
import type { Progress } from '../base/progress.js';
import { anySignal } from '../base/signals.js';

/** Whoever may take a cluster's lock: a command, or the scaler. */
export interface Holder {
  readonly place: { readonly name: string };
  /** The ARN of the credentials. */
  readonly caller: string;
  readonly aws: Aws;
  readonly clock: Clock;
  readonly signal: AbortSignal | undefined;
  readonly progress: Progress;
}

/** The same holder, which this signal also stops. */
export function alsoStoppedBy<H extends Holder>(holder: H, stop: AbortSignal | undefined): H {
  const signal = anySignal(holder.signal, stop);
  // Every call in flight listens to it, and Node warns at the eleventh listener.
  setMaxListeners(0, signal);
  return { ...holder, signal, aws: holder.aws.with({ signal }) };
}
