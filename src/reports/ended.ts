import { formatDuration } from '../base/duration.js';
import type { EndedServer, Fleet } from '../resources/index.js';
import { failsToStart } from './fleets.js';
import { shortName } from './names.js';
import type { EndedServerReport } from './types.js';

const STATES_IN_SERVICE = ['Ready', 'Reserved', 'Allocated'];

/** Whether it had become Ready, as far as is known. */
export const wasInService = ({ lastState }: { readonly lastState?: string | null }): boolean =>
  STATES_IN_SERVICE.includes(lastState ?? '');

export function endedReport({ metadata, spec }: EndedServer): EndedServerReport {
  return {
    name: spec.server,
    namespace: metadata.namespace ?? '',
    fleet: spec.fleet ?? null,
    node: spec.nodeName ?? null,
    outcome: spec.outcome,
    lastState: spec.lastState ?? null,
    reason: spec.reason,
    message: spec.message,
    exitCode: spec.exitCode ?? null,
    createdAt: spec.createdAt,
    endedAt: spec.endedAt,
    container: spec.container ?? null,
    log: spec.log ?? null,
    noLog: spec.noLog ?? null,
  };
}

export const newestFirst = (a: EndedServerReport, b: EndedServerReport): number =>
  Date.parse(b.endedAt) - Date.parse(a.endedAt) || a.name.localeCompare(b.name, 'en');

/** Of a fleet that fails to start, the last server that died before it was Ready. */
export function failedStartOf(fleet: Fleet, ended: readonly EndedServer[]): EndedServerReport | undefined {
  if (!failsToStart(fleet)) return undefined;
  const { name, namespace, creationTimestamp = '' } = fleet.metadata;
  return ended
    .filter(({ metadata, spec }) => metadata.namespace === namespace && spec.fleet === name)
    .map(endedReport)
    .filter((server) => server.outcome === 'failed' && !wasInService(server))
    .filter(({ createdAt }) => createdAt >= creationTimestamp)
    .sort(newestFirst)[0];
}

/** Its cause, exit code, node and times, in sentences. */
export function summaryOf(server: EndedServerReport): string {
  const { outcome, lastState, node, exitCode, createdAt, endedAt, message } = server;
  const life = formatDuration(Date.parse(endedAt) - Date.parse(createdAt));
  const verb = outcome === 'removed' ? 'was removed' : outcome;
  return [
    `${shortName(server)} ${verb} at ${endedAt}${node ? ` on ${node}` : ''}, ${life} after it was created.`,
    lastState && `It was ${lastState}.`,
    message,
    exitCode !== null && !message.includes(`code ${exitCode}`) && `Its exit code was ${exitCode}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** The end of a server's log under a line that says whose it is, for a problem or an error. */
export function outputOf(server: EndedServerReport): string {
  const name = shortName(server);
  if (server.log === null) return `${name} left no log. ${server.noLog ?? ''}`.trimEnd();
  return server.log === '' ? `${name} printed nothing.` : `The last lines of ${name}:\n${server.log}`;
}
