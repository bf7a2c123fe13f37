import { expect, test } from 'vitest';
import { fleetAutoscalerResource, formatProblem, isScheduleActive } from '../../src/resources/index.js';

const now = Date.UTC(2030, 0);
const manifest = (policy: object, more = {}) => ({
  metadata: { name: 'a' },
  spec: { fleetName: 'f', policy, ...more },
});
const buffer = (given: object) => ({ type: 'Buffer', buffer: { bufferSize: 2, maxReplicas: 10, ...given } });
const webhook = (given: object) => ({ type: 'Webhook', webhook: given });
const schedule = (timing: object, policy: object = buffer({})) => ({
  type: 'Schedule',
  schedule: { ...timing, policy },
});
const period = (activePeriod: object) => schedule({ activePeriod });

test.each([{}, { sync: { type: '', fixedInterval: { seconds: 0 } } }])('%j syncs every 30 s', (more) => {
  const { spec } = fleetAutoscalerResource.parse(manifest(buffer({}), more));
  expect(spec.sync).toEqual({ type: 'FixedInterval', fixedInterval: { seconds: 30 } });
});

test.each<readonly [object, string]>([
  [{ type: 'Buffer' }, 'buffer is required when type is Buffer'],
  [{ type: 'Wasm', wasm: { function: 'scale' } }, 'type is not supported: kube-up has no Wasm policies'],
  [buffer({ bufferSize: 0 }), 'buffer.bufferSize must be a whole number above 0'],
  [buffer({ bufferSize: '100%', minReplicas: 1 }), 'buffer.bufferSize must be'],
  [buffer({ bufferSize: '20%' }), 'buffer.minReplicas must be at least 1 when'],
  [buffer({ bufferSize: 11 }), 'buffer.maxReplicas must be at least bufferSize'],
  [buffer({ minReplicas: 1 }), 'buffer.minReplicas must be 0 or at least bufferSize'],
  [buffer({ minReplicas: 11 }), 'buffer.minReplicas must not be above maxReplicas'],
  [{ type: 'List', list: { key: 'k', bufferSize: 5, maxCapacity: 4 } }, 'list.maxCapacity must be at least bufferSize'],
  [webhook({}), 'webhook must have exactly one of url and service'],
  [webhook({ url: 'scaler:8000' }), 'webhook.url must be an http:// or https:// URL'],
  [webhook({ url: 'https://a', caBundle: '$CA' }), 'webhook.caBundle must be PEM certificates'],
  [schedule({ between: { start: '2031-01-01' } }), 'schedule.between.start must be a time'],
  [schedule({ between: { end: '2029-01-01T00:00:00Z' } }), 'schedule.between.end must be in the future'],
  [
    schedule({ between: { start: '2032-01-01T00:00:00Z', end: '2031-01-01T00:00:00Z' } }),
    'schedule.between.end must be after',
  ],
  [schedule({}, { type: 'Chain' }), 'schedule.policy.type must be one of Buffer, Counter, List, Webhook'],
  [period({ timezone: 'Mars/Olympus' }), 'schedule.activePeriod.timezone must be a time zone'],
  [period({ duration: '2 hours' }), 'schedule.activePeriod.duration must be a duration'],
  ...['* * *', '0 0 1 * * 0', 'TZ=UTC 0 1 * * 0', '0 0 31 2 *', '2031-01-01T00:00:00'].map(
    (startCron) => [period({ startCron }), 'schedule.activePeriod.startCron must be five cron fields'] as const,
  ),
  [{ type: 'Chain', chain: [1, 2].map(() => ({ id: 'a', ...buffer({}) })) }, 'chain[1].id must be unique'],
  [{ type: 'Chain', chain: [buffer({ minReplicas: 1 })] }, 'chain[0].buffer.minReplicas must be 0 or at least'],
  [schedule({}, buffer({ bufferSize: '100%' })), 'schedule.policy.buffer.bufferSize must be'],
  [schedule({}, buffer({ bufferSize: -1 })), 'schedule.policy.buffer.bufferSize must be'],
  [{ type: 'Chain', chain: [{ type: 'Wasm' }] }, 'chain[0].type is not supported'],
])('refuses %j', (policy, problem) => {
  const result = fleetAutoscalerResource.admit(manifest(policy), { now });
  expect(result.ok || result.problems.map(formatProblem)).toEqual([expect.stringContaining(`spec.policy.${problem}`)]);
});

test.each([
  buffer({ bufferSize: 4, minReplicas: 3 }),
  buffer({ bufferSize: 11 }),
  buffer({ minReplicas: 11 }),
  buffer({ bufferSize: '20%' }),
  buffer({ bufferSize: 0 }),
  buffer({ bufferSize: '0%' }),
  buffer({ bufferSize: undefined }),
  { type: 'Counter', counter: { key: 'k', bufferSize: '20%', maxCapacity: 4 } },
  { type: 'List', list: { key: 'k', bufferSize: 5, minCapacity: 2, maxCapacity: 4 } },
])('takes %j only in a schedule, or where its type is not chosen', (policy) => {
  const isTaken = (whole: object) => fleetAutoscalerResource.admit(manifest(whole)).ok;
  const inChain = (entry: object) => ({ type: 'Chain', chain: [entry] });
  const unused = { ...policy, ...webhook({ url: 'http://scaler' }) };
  expect([schedule({}, policy), inChain(schedule({}, policy)), unused].map(isTaken)).toEqual([true, true, true]);
  expect([policy, inChain(policy)].map(isTaken)).toEqual([false, false]);
});

test.each(['@daily', '*/15 9-17 * jan-MAR mon,fri', '0 0 ? * 0', '5/20 * * * *', ''])(
  'takes the cron %j',
  (startCron) => {
    expect(fleetAutoscalerResource.admit(manifest(period({ startCron, timezone: '', duration: '' }))).ok).toBe(true);
  },
);

test('a schedule that has ended does not block an edit', () => {
  const written = manifest(schedule({ between: { end: '2029-01-01T00:00:00Z' } }));
  expect(fleetAutoscalerResource.admit(written, { now, previous: fleetAutoscalerResource.parse(written) }).ok).toBe(
    true,
  );
});

const evenings = {
  between: { start: '2030-01-01T00:00:00Z', end: '2030-12-01T00:00:00+01:00' },
  activePeriod: { timezone: 'America/New_York', startCron: '0 18 * * *', duration: '7h' },
};

test.each([
  ['2030-01-10T22:58:00Z', false],
  ['2030-01-10T22:58:30Z', true],
  ['2030-01-11T05:59:59Z', true],
  ['2030-01-11T06:00:00Z', false],
  ['2030-07-10T22:00:00Z', true],
  ['2030-07-11T05:30:00Z', false],
  ['2029-12-31T23:30:00Z', false],
  ['2030-12-01T23:30:00Z', false],
])('New York evenings at %s: %s', (time, active) => {
  expect(isScheduleActive(evenings, Date.parse(time))).toBe(active);
});

test.each([{}, { activePeriod: { startCron: '0 5 1 6 *' } }])('%j is always active', (timing) => {
  expect(isScheduleActive(timing, now)).toBe(true);
});
