// What a command neither waits for nor reports, since the scaler does it all day. Nothing here does I/O.
import { isScaled } from '../../config/index.js';
import * as machines from '../../machines/index.js';
import { isNodeReady } from '../../resources/core/index.js';

/** Leaves out idle drains, and boots beyond a min that is already served. */
export function withoutRoutine(
  seen: machines.Seen,
  { settings, leaving, renewal }: machines.Wanted,
  actions: readonly machines.Action[],
): machines.Action[] {
  const unsettled = new Set(actions.flatMap((action) => ('instance' in action ? action.instance.id : [])));
  const scaled = settings.groups.filter(isScaled);
  const served = scaled.filter(
    ({ name, min }) => machines.minionsOf(seen, name).filter(({ id }) => !unsettled.has(id)).length >= min,
  );
  return actions.filter((action) => {
    if (!('instance' in action)) return true;
    const { instance } = action;
    if ([leaving, renewal?.fresh, renewal?.due].some((ids) => ids?.has(instance.id))) return true;
    const isMember = ({ name }: { name: string }): boolean => name === machines.groupOf(instance);
    const node = machines.nodeOf(seen, instance);
    if (action.phase === 'draining') {
      const isIdle = action.do === 'wait' && node && machines.drainReasonOf(node) === 'idle' && isNodeReady(node);
      return !(isIdle && scaled.some(isMember));
    }
    const isBooting = seen.now - instance.launchedAt < machines.BOOT_MS && !(node && machines.hasHadAgent(node));
    return !(seen.cluster && isBooting && action.do !== 'start' && served.some(isMember));
  });
}
