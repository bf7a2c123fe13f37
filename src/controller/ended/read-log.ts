import { SECOND } from '../../base/clock.js';
import { messageOf } from '../../base/errors.js';
import { KubeApiError, type KubeClient, pathOf, type Ref } from '../../kube/index.js';
import { isNodeReady, type Node, Pod } from '../../resources/core/index.js';
import { LOG_END } from '../../resources/index.js';
import { endOf, exitOf, type LogEnd, statusOf } from './describe.js';

export interface LogQuery {
  readonly container: string | undefined;
  /** The run before the container's last restart. */
  readonly previous: boolean;
}

/** Resolves to the end of a container's log. */
export type ReadLog = (pod: Ref, query: LogQuery, signal: AbortSignal) => Promise<string>;

const READ_TIMEOUT_MS = 5 * SECOND;
// The limit counts from the first of the lines, so it must hold them all. containerd splits a line at 16 KiB.
const MOST_READ_BYTES = 1024 * 1024;
// The kubelet has answered 200 by the time that it finds the container or its file gone.
const KUBELET_FAILURE =
  /^(unable to retrieve container logs for|failed to (try resolving symlinks|open log file))[^\n]*$/;

export const logReader =
  (client: Pick<KubeClient, 'stream'>): ReadLog =>
  async (pod, query, signal) => {
    const path = pathOf(Pod, pod, 'log');
    const limits = { tailLines: LOG_END.lines, limitBytes: MOST_READ_BYTES };
    let text = '';
    await client.stream({ path, query: { ...query, ...limits }, signal, timeoutMs: READ_TIMEOUT_MS }, (more) => {
      text = (text + more).slice(-2 * LOG_END.bytes);
    });
    if (KUBELET_FAILURE.test(text)) throw new KubeApiError({ code: 404, message: 'its container is gone' });
    return endOf(text);
  };

/** Why it is no use to ask for the log of a server that had this node, if that is so. */
export function whyUnreadable(
  nodeName: string | undefined,
  node: Node | undefined,
  pod: Pod | undefined,
): string | undefined {
  if (!nodeName) return 'It never had a node.';
  if (!node) return 'Its node is gone.';
  if (!isNodeReady(node)) return 'Its node was not Ready.';
  return pod ? undefined : 'Its pod was gone.';
}

/** Of the run that ended the server, although the kubelet may have started another since. */
export async function readLogEnd(
  read: ReadLog,
  pod: Pod,
  { container, restarts }: { readonly container: string | undefined; readonly restarts: boolean },
  signal: AbortSignal,
): Promise<LogEnd> {
  const status = statusOf(pod, container);
  const run = (previous: boolean): Promise<string> => read(pod.metadata, { container, previous }, signal);
  try {
    if (!restarts || !exitOf(status)) return { log: await run(false) };
    const log = await run(true).catch((error: unknown) => {
      if (!isBadRequest(error)) throw error;
      return run(false);
    });
    return { log };
  } catch (error) {
    const hasRun = Boolean(status?.state?.running ?? exitOf(status));
    if (isBadRequest(error) && !hasRun) return { noLog: 'Its container had not started.' };
    return { noLog: `Its log could not be read: ${messageOf(error).replace(/\.$/, '')}.` };
  }
}

/** The kubelet's answer for a run that there has not been. */
const isBadRequest = (error: unknown): boolean => error instanceof KubeApiError && error.code === 400;
