import { keyOf } from '../../kube/index.js';
import type { Pod } from '../../resources/core/index.js';
import {
  ENDED_KEPT_MS,
  type EndedServer,
  type GameServer,
  hasEnded,
  hasFailed,
  isReplaceable,
  SYSTEM_NAMESPACE,
} from '../../resources/index.js';
import type { ControllerContext, Part } from '../context.js';
import { ownPod } from '../servers/pod-state.js';
import { RecordBudget } from './bounds.js';
import { exitOf, type LogEnd, recordOf, statusOf, withLog } from './describe.js';
import { readLogEnd, whyUnreadable } from './read-log.js';
import { Records } from './records.js';

/** Remembers why servers ended, with the end of their logs. It changes no server, and no other part waits for its writes. */
export function endedPart(context: ControllerContext): Part {
  const { servers, pods, nodes, podHolds, readLog, clock } = context;
  const records = new Records(context);
  const budget = new RecordBudget(clock);
  /** By the uid of a server that has yet to end for the loss of its pod. */
  const lostPods = new Map<string | undefined, Pod>();

  function logOf(server: GameServer, { spec }: EndedServer, signal: AbortSignal): Promise<LogEnd> {
    const key = keyOf(server.metadata);
    const pod = ownPod(server, pods.get(key));
    const noLog = whyUnreadable(spec.nodeName, nodes.get(spec.nodeName ?? ''), pod);
    if (noLog || !pod || !readLog) return Promise.resolve({ noLog: noLog ?? 'This controller reads no logs.' });
    const restarts = (server.spec.template.spec.restartPolicy ?? 'Never') !== 'Never';
    const read = readLogEnd(readLog, pod, { container: spec.container, restarts }, signal);
    // Such a pod must go at once, before the kubelet evicts a match in its place.
    if (spec.reason !== 'NodePressure') podHolds.hold(key, read);
    return read;
  }

  function remember(server: GameServer, before: GameServer | undefined, signal: AbortSignal): void {
    const { uid, namespace } = server.metadata;
    const pod = ownPod(server, pods.get(keyOf(server.metadata))) ?? lostPods.get(uid);
    lostPods.delete(uid);
    const record = recordOf({ server, before, pod, now: clock.now() });
    // Our own trial games are of interest only when they fail.
    if (namespace === SYSTEM_NAMESPACE && record.spec.outcome !== 'failed') return;
    if (records.has(record) || !budget.take(record)) return;
    const exit = exitOf(statusOf(pod, record.spec.container));
    const facts = logOf(server, record, signal).then((end) => withLog(record.spec, end, exit));
    records.add(record, facts);
  }

  function followPod(before: Pod | undefined, after: Pod | undefined): void {
    if (after) return records.noteExit(after);
    const server = before && servers.get(keyOf(before.metadata));
    if (server && !hasEnded(server) && ownPod(server, before)) lostPods.set(server.metadata.uid, before);
  }

  /** A failed server with no fleet stays until it is deleted. Its record may have come and gone. */
  const mayBeOldNews = (server: GameServer): boolean =>
    hasFailed(server) &&
    !isReplaceable(server) &&
    clock.now() - Date.parse(server.metadata.creationTimestamp ?? '') > ENDED_KEPT_MS;

  return {
    async lead(signal) {
      // Before any await, so that the servers that ended while nobody led still have their pods.
      for (const server of servers.values()) {
        if (hasEnded(server) && !mayBeOldNews(server)) remember(server, undefined, signal);
      }
      const stops = [
        pods.onChange(followPod),
        servers.onChange((before, after) => {
          const server = after ?? before;
          if (!server || (before && hasEnded(before))) return;
          if (!after || hasEnded(after)) remember(server, before, signal);
        }),
      ];
      try {
        await records.run(signal);
      } finally {
        for (const stop of stops) stop();
        lostPods.clear();
      }
    },
  };
}
