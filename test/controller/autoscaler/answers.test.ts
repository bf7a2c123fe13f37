import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { HOUR, SECOND } from '../../../src/base/clock.js';
import { Answers } from '../../../src/controller/autoscaler/answers.js';
import type { KubeApi } from '../../../src/kube/index.js';
import { type Fleet, fleetAutoscalerResource } from '../../../src/resources/index.js';
import { VirtualClock } from '../../support/virtual-clock.js';

async function start() {
  const calls: ServerResponse[] = [];
  const server = createServer((_, response) => calls.push(response)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const webhook = { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
  const spec = { fleetName: 'fleet', policy: { type: 'Webhook', webhook } };
  const autoscaler = fleetAutoscalerResource.parse({ metadata: { name: 'a' }, spec });
  const clock = new VirtualClock();
  const answers = new Answers({ api: {} as KubeApi, clock }, autoscaler, () => {});
  const look = () => answers.answerOf(webhook, 0, { metadata: { name: 'fleet' } } as Fleet);
  async function answerFirstCall() {
    expect(look()).toBeUndefined();
    await expect.poll(() => calls.length).toBe(1);
    calls[0]!.end('{"response":{"scale":true,"replicas":4}}');
    await expect.poll(look).toEqual({ replicas: 4 });
  }
  return { calls, clock, answers, look, answerFirstCall };
}

test('a webhook is asked once an interval, and its answer stands until the next one or the deadline', async () => {
  const { calls, clock, answers, look, answerFirstCall } = await start();
  await answerFirstCall();
  await clock.advance(20 * SECOND);
  expect([look(), answers.nextLookMs, clock.pendingTimers]).toEqual([{ replicas: 4 }, 10 * SECOND, 0]);
  await clock.advance(10 * SECOND);
  expect(look()).toEqual({ replicas: 4 });
  await expect.poll(() => calls.length).toBe(2);
  calls[1]!.write('{"response":');
  await clock.advance(15 * SECOND);
  await expect.poll(look).toEqual({ failure: 'The webhook failed: no answer within 15s.' });
});

test('an answer from long ago does not stand in, and stopping ends the call', async () => {
  const { clock, answers, look, answerFirstCall } = await start();
  await answerFirstCall();
  await clock.advance(HOUR);
  expect(look()).toBeUndefined();
  answers.stop();
  await expect.poll(() => clock.pendingTimers).toBe(0);
});
