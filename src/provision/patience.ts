// How long a step waits for a machine, or for the cluster.
import { MINUTE } from '../base/clock.js';
import { done } from '../base/wait.js';
import { type Waiting, waitOnCluster } from './cluster/waiting.js';
import type { Context } from './graph/step.js';

/** From a running instance to Kubernetes on it, with its downloads. */
export const BOOT_MS = 10 * MINUTE;
/** For what was working, and should answer at once. */
export const RETURN_MS = 2 * MINUTE;

export const waitingOf = ({ clock, signal, update }: Context, withinMs: number): Waiting => ({
  clock,
  signal,
  withinMs,
  onSaw: update,
});

/** A machine that has been running for longer than a boot takes has had its time. */
export function patienceWith({ inventory, clock }: Context, id: string): number {
  const known = inventory.instances.find((instance) => instance.id === id);
  return known?.state === 'running' && clock.now() - known.launchedAt > BOOT_MS ? RETURN_MS : BOOT_MS;
}

/** Repeats one piece of work for as long as the API server is away. */
export function onCluster<T>(context: Context, subject: string, work: () => Promise<T>): Promise<T> {
  return waitOnCluster(subject, waitingOf(context, RETURN_MS), async () => done(await work()));
}
