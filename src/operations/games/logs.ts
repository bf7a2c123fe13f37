import { UsageError } from '../../base/errors.js';
import type { Progress } from '../../base/progress.js';
import { KubeApiError, type KubeClient, pathOf } from '../../kube/index.js';
import { outputOf, summaryOf } from '../../reports/ended.js';
import type { EndedServerReport } from '../../reports/types.js';
import { Pod } from '../../resources/core/index.js';
import { ANNOTATIONS } from '../../resources/index.js';
import type { Scope } from '../owners.js';
import { findLogSources } from './log-sources.js';

interface LogRequest extends Scope {
  readonly container?: string;
  readonly follow: boolean;
  readonly previous: boolean;
  /** How many of the last lines. */
  readonly tail?: number;
  readonly progress: Progress;
}

/** `source` is the pod's name, given only when the lines of several are mixed. */
export type OnLine = (line: string, source?: string) => void;

const MOST_FOLLOWED = 50;

/** The log of a game server, live or ended, of a fleet, of any other pod, or of the `controller`, `scaler` or `backup`. */
export async function readLogs(client: KubeClient, typed: string, request: LogRequest, onLine: OnLine): Promise<void> {
  const { namespace, signal, container, follow } = request;
  const { pods, isFleet, ended, notice } = await findLogSources(client, typed, { namespace, signal });
  if (follow && pods.length > MOST_FOLLOWED) {
    throw new UsageError(`--follow takes ${MOST_FOLLOWED} servers at most, and this fleet has ${pods.length}.`, {
      remedy: 'Name one server, or leave --follow out.',
    });
  }
  const say = (text: string): void => request.progress({ kind: 'notice', text });
  const kept = ended && (container ?? ended.container) === ended.container ? ended : undefined;
  if (ended && !kept && pods.length === 0) {
    throw new UsageError(`${ended.name} has ended, and only the log of its container ${ended.container} was kept.`, {
      remedy: 'Leave --container out.',
    });
  }
  if (notice) say(notice);
  if (ended) say(summaryOf(ended));
  if (kept && (isFleet || pods.length === 0)) {
    printKept(kept, request, (line) => onLine(line, isFleet ? kept.name : undefined));
    if (!follow) return;
    if (isFleet && pods.length === 0) say('None of its servers is starting now, so there is nothing to follow.');
  }
  const read = async (pod: Pod): Promise<void> => {
    const { name } = pod.metadata;
    try {
      await streamLog(client, pod, request, (line) => onLine(line, isFleet ? name : undefined));
    } catch (error) {
      if (!(error instanceof KubeApiError)) throw error;
      // One server that is still starting, or has just gone, does not hide the others.
      if (isFleet) say(`${name}: ${error.message}`);
      else if (kept) printKept(kept, request, onLine);
      else throw error;
    }
  };
  if (follow) await Promise.all(pods.map(read));
  else for (const pod of pods) await read(pod);
}

function printKept(server: EndedServerReport, { tail = Infinity, progress }: LogRequest, onLine: OnLine): void {
  if (!server.log) return progress({ kind: 'notice', text: outputOf(server) });
  const lines = server.log.split('\n');
  for (const line of lines.slice(Math.max(0, lines.length - tail))) onLine(line);
}

export async function streamLog(
  client: KubeClient,
  pod: Pod,
  request: Omit<LogRequest, 'progress'> & { readonly longestLine?: number },
  onLine: OnLine,
): Promise<void> {
  const { follow, previous, tail, signal, longestLine = Infinity } = request;
  const { annotations = {} } = pod.metadata;
  const usual = annotations[ANNOTATIONS.container] ?? annotations['kubectl.kubernetes.io/default-container'];
  const container = request.container ?? usual ?? pod.spec.containers[0]?.name;
  const query = { container, follow, previous, tailLines: tail };
  let unfinished = '';
  await client.stream(
    { path: pathOf(Pod, pod.metadata, 'log'), query, signal, timeoutMs: follow ? Infinity : undefined },
    (text) => {
      const lines = (unfinished + text).split('\n');
      // A line that has grown too long is passed on as far as it has come.
      unfinished = (lines.at(-1)?.length ?? 0) > longestLine ? '' : (lines.pop() ?? '');
      for (const line of lines) onLine(line);
    },
  );
  if (unfinished) onLine(unfinished);
}
