import { isDeepStrictEqual } from 'node:util';
import { SECOND } from '../base/clock.js';
import type { KubeObject } from '../base/kube-object.js';
import { ifPresent, type WatchCache, type WorkQueue } from '../kube/index.js';
import { type ControllerContext, queueOf } from './context.js';

// A thousand servers starting must not mean a thousand status writes.
const spacingMsAt = (replicas: number): number => (replicas < 500 ? SECOND / 2 : SECOND);
const CONCURRENCY = 4;

/** Keeps the status of a kind equal to `statusOf`. The first change is written at once, and a burst is gathered. */
export function statusQueue<T extends KubeObject & { spec: { replicas: number }; status?: object }>(
  context: ControllerContext,
  cache: WatchCache<T>,
  statusOf: (object: T) => NonNullable<T['status']>,
): WorkQueue {
  const { api, clock } = context;
  const quietUntil = new Map<string, number>();
  return queueOf(context, `${cache.kind.plural} status`, CONCURRENCY, async (key) => {
    const wait = (quietUntil.get(key) ?? 0) - clock.now();
    if (wait > 0) return wait;
    quietUntil.delete(key);
    const object = cache.get(key);
    if (!object) return undefined;
    const status = statusOf(object);
    if (isDeepStrictEqual(JSON.parse(JSON.stringify(status)), object.status)) return undefined;
    const spacingMs = spacingMsAt(object.spec.replicas);
    quietUntil.set(key, clock.now() + spacingMs);
    const json = [{ op: 'add', path: '/status', value: status }] as const;
    await ifPresent(cache.track(() => api.patch(cache.kind, object.metadata, { json }, { subresource: 'status' })));
    return spacingMs;
  });
}
