import { expect, test } from 'vitest';
import { type Answer, decide } from '../../../src/controller/autoscaler/decide.js';
import { answerIn, urlOf } from '../../../src/controller/autoscaler/webhook.js';
import { autoscalerPolicy } from '../../../src/resources/index.js';

const FACTS = { now: Date.UTC(2030, 0), allocatedServers: () => 1, rooms: () => undefined, answerOf: () => undefined };
const buffer = (bufferSize: number) => ({ type: 'Buffer', buffer: { bufferSize, maxReplicas: 99 } });
const webhook = { type: 'Webhook', webhook: { url: 'http://scaler' } };
const counter = { type: 'Counter', counter: { key: 'rooms', bufferSize: 1, maxCapacity: 9 } };
const from = (year: number, policy: object) => ({
  type: 'Schedule',
  schedule: { between: { start: `${year}-01-01T00:00:00Z` }, policy },
});
const chain = (...entries: object[]) => ({ type: 'Chain', chain: entries });
const applied = (policy: string, replicas: number) => ({ kind: 'applied', policy, size: { replicas, limited: false } });

test.each<[string, object, Answer | undefined, object]>([
  ['an active schedule applies its policy', from(2020, buffer(2)), undefined, applied('Schedule', 3)],
  ['an inactive schedule does nothing', from(2040, buffer(2)), undefined, { kind: 'inactive' }],
  ['a webhook sets the size', webhook, { replicas: 0 }, applied('Webhook', 0)],
  ['a webhook may leave the fleet alone', webhook, {}, { kind: 'applied', policy: 'Webhook' }],
  [
    'a missing key fails',
    counter,
    undefined,
    { kind: 'failed', message: "The fleet's template has no counter rooms." },
  ],
  [
    'a chain takes its first entry that is active and succeeds',
    chain(from(2040, buffer(9)), webhook, { id: 'usual', ...buffer(4) }, buffer(5)),
    { failure: 'down' },
    applied('Chain:usual:Buffer', 5),
  ],
  ['a chain waits for a first answer', chain(webhook, buffer(4)), undefined, { kind: 'waiting' }],
  [
    'a chain names each failure',
    chain(webhook, from(2040, buffer(1))),
    { failure: 'down' },
    { kind: 'failed', message: '0: down' },
  ],
  ['an empty chain does nothing', chain(), undefined, { kind: 'inactive' }],
  ['a chain of inactive schedules does nothing', chain(from(2040, buffer(1))), undefined, { kind: 'inactive' }],
])('%s', (_, policy, answer, decision) => {
  expect(decide(autoscalerPolicy.parse(policy), { ...FACTS, answerOf: () => answer })).toEqual(decision);
});

test.each([
  ['a buffer above the minimum', { bufferSize: 4, minReplicas: 3 }, 0, 4],
  ['the maximum before the buffer', { bufferSize: 11 }, 0, 10],
  ['the maximum before the minimum', { bufferSize: 1, minReplicas: 11 }, 0, 10],
  ['no spare server', { bufferSize: 0 }, 2, 2],
  ['no server at all', { bufferSize: '0%' }, 0, 0],
  ['the minimum with no buffer', { minReplicas: 3 }, 1, 3],
  ['one server for a percentage of nothing', { bufferSize: '20%' }, 0, 1],
])('a scheduled Buffer gives %s', (_, given, allocated, replicas) => {
  const policy = autoscalerPolicy.parse(from(2020, { type: 'Buffer', buffer: { maxReplicas: 10, ...given } }));
  expect(decide(policy, { ...FACTS, allocatedServers: () => allocated })).toMatchObject({ size: { replicas } });
});

test.each([
  [{ response: { uid: 'u', scale: true, replicas: 7 } }, { replicas: 7 }],
  [{ Response: { UID: 'u', Scale: true, Replicas: 7 } }, { replicas: 7 }],
  [{ request: null, response: { scale: true, replicas: 0 } }, { replicas: 0 }],
  [{ response: { uid: 'u', scale: false, replicas: -1 } }, {}],
])('the reply %j means %j', (body, answer) => {
  expect(answerIn(body, 'u')).toEqual(answer);
});

test.each([
  [undefined, 'response is required'],
  [{ response: null }, 'response is required'],
  [{ response: { uid: 'other', scale: true, replicas: 1 } }, 'response.uid'],
  [{ response: { scale: 'yes', replicas: 1 } }, 'response.scale must be true or false'],
  [{ response: { scale: true } }, 'response.replicas is required'],
  [{ response: { scale: true, replicas: -1 } }, 'must be at least 0'],
  [{ response: { scale: true, replicas: 1.5 } }, 'must be a whole number'],
  [{ response: { scale: true, replicas: 2 ** 31 - 1 } }, 'must be at most'],
])('the reply %j is nonsense', (body, problem) => {
  expect(answerIn(body, 'u')).toEqual({ failure: expect.stringContaining(problem) });
});

test('a Service becomes a URL, with HTTPS if there is a caBundle', () => {
  const service = { name: 'scaler', namespace: 'games' };
  expect(urlOf({ service: { ...service, path: 'scale' } }).href).toBe('http://scaler.games.svc:8000/scale');
  expect(urlOf({ service: { ...service, port: 9 }, caBundle: 'x' }).href).toBe('https://scaler.games.svc:9/');
});
