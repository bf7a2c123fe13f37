import { SECOND } from '../../base/clock.js';
import { formatDuration } from '../../base/duration.js';
import { lastLines } from '../../base/text.js';
import { shortName } from '../../reports/names.js';
import type { EndedServerReport } from '../../reports/types.js';
import type { Paint } from './paint.js';
import { table } from './table.js';

const LONGEST_LINE = 80;

/** Or, in brackets, what there is to say of a server that left none. */
function lastLineOf({ log, noLog, message }: EndedServerReport): string {
  const line = log ? lastLines(log, 1).trim() : `(${noLog ?? message})`;
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE - 1)}…` : line;
}

export const endedTable = (paint: Paint, servers: readonly EndedServerReport[], now: number): string[] =>
  table(paint, servers, {
    SERVER: shortName,
    ENDED: ({ endedAt }) => `${formatDuration(Math.max(SECOND, now - Date.parse(endedAt)))} ago`,
    LIVED: ({ createdAt, endedAt }) => formatDuration(Date.parse(endedAt) - Date.parse(createdAt)),
    WAS: ({ lastState }) => lastState,
    CAUSE: ({ outcome, reason }) => `${outcome}: ${reason}`,
    EXIT: ({ exitCode }) => exitCode,
    NODE: ({ node }) => node,
    'LAST LINE': lastLineOf,
  });
