import { Cron } from 'croner';
import * as z from 'zod';
import { SECOND } from '../base/clock.js';
import { parseDuration } from '../base/duration.js';

// A period starts a little early, so that its servers are Ready on time.
const HEAD_START_MS = 90 * SECOND;

function cronOf(pattern: string, timezone?: string): Cron {
  // Agones takes `5/20` for `5-59/20`, and `?` for `*`.
  return new Cron(pattern.trim().replaceAll('?', '*'), {
    timezone: timezone || 'UTC',
    mode: '5-part',
    sloppyRanges: true,
  });
}

function succeeds(attempt: () => unknown): boolean {
  try {
    return attempt() !== null;
  } catch {
    return false;
  }
}

/** Go clients send a field that they have not set as empty text. */
const textThat = (isValid: (text: string) => boolean, rule: string): z.ZodOptional<z.ZodString> =>
  z
    .string()
    .refine((text) => text === '' || isValid(text), rule)
    .optional();

const rfc3339 = z.iso.datetime({ offset: true });
const time = textThat((text) => rfc3339.safeParse(text).success, 'must be a time such as 2030-01-31T18:00:00Z');

export const between = z
  .strictObject({ start: time, end: time })
  .refine(({ start = '', end = '' }) => !(Date.parse(end) < Date.parse(start)), {
    path: ['end'],
    message: 'must be after the start',
  });

export const activePeriod = z.strictObject({
  timezone: textThat(
    (timeZone) => succeeds(() => new Intl.DateTimeFormat('en', { timeZone })),
    'must be a time zone such as America/New_York',
  ),
  startCron: textThat(
    // Croner would read a pattern with a colon as one date.
    (pattern) => !pattern.includes(':') && succeeds(() => cronOf(pattern).nextRun(new Date(0))),
    'must be five cron fields that name a real time, such as "0 18 * * 5". The zone goes in timezone, not in TZ',
  ),
  duration: textThat((text) => parseDuration(text) !== undefined, 'must be a duration such as 2h45m'),
});

export interface Timing {
  readonly between?: z.output<typeof between>;
  readonly activePeriod?: z.output<typeof activePeriod>;
}

export function isScheduleActive({ between = {}, activePeriod = {} }: Timing, now: number): boolean {
  if (now < Date.parse(between.start ?? '') || now > Date.parse(between.end ?? '')) return false;
  const { startCron, timezone, duration = '' } = activePeriod;
  const lengthMs = parseDuration(duration);
  // An endless period has always started already.
  if (!startCron || lengthMs === undefined) return true;
  const start = cronOf(startCron, timezone).nextRun(new Date(Math.max(0, now - lengthMs)));
  return start !== null && start.getTime() - HEAD_START_MS <= now;
}
