// Asks for servers and times the answers. It is a process of its own, so that no answer waits behind the stand-ins.
import { pause, systemClock } from '../../../src/base/clock.js';
import { messageOf } from '../../../src/base/errors.js';
import { type Connection, KubeClient } from '../../../src/kube/index.js';

export interface Order {
  readonly fleet: string;
  readonly count: number;
  /** So many clients, each asking again as soon as it is answered; or one request at each tick, answered or not. */
  readonly pace: { readonly clients: number } | { readonly everyMs: number };
  /** No request is begun after this long. */
  readonly forMs: number;
}

export interface Answer {
  readonly ms: number;
  readonly state: string;
  readonly gameServerName?: string;
}

export interface Delivery {
  readonly answers: readonly Answer[];
  readonly seconds: number;
}

const api = new KubeClient(JSON.parse(process.env.CONNECTION ?? '') as Connection);
let isCalledOff = false;

async function allocate(fleet: string): Promise<Answer> {
  const apiVersion = 'allocation.agones.dev/v1';
  const spec = { selectors: [{ matchLabels: { 'agones.dev/fleet': fleet } }] };
  const started = performance.now();
  const { status } = await api
    .request<{ status: Omit<Answer, 'ms'> }>({
      method: 'POST',
      path: `/apis/${apiVersion}/namespaces/default/gameserverallocations`,
      body: { apiVersion, kind: 'GameServerAllocation', spec },
    })
    .catch((error: unknown) => ({ status: { state: messageOf(error), gameServerName: undefined } }));
  return { ms: performance.now() - started, state: status.state, gameServerName: status.gameServerName };
}

async function deliver({ fleet, count, pace, forMs }: Order): Promise<Delivery> {
  const started = performance.now();
  const elapsed = (): number => performance.now() - started;
  const requests: Promise<Answer>[] = [];
  async function askRepeatedly(between: (answer: Promise<Answer>) => Promise<unknown>): Promise<void> {
    while (requests.length < count && elapsed() < forMs && !isCalledOff) {
      const answer = allocate(fleet);
      requests.push(answer);
      await between(answer);
    }
  }
  isCalledOff = false;
  if ('everyMs' in pace) await askRepeatedly(() => pause(systemClock, requests.length * pace.everyMs - elapsed()));
  else await Promise.all(Array.from({ length: pace.clients }, () => askRepeatedly((answer) => answer)));
  return { answers: await Promise.all(requests), seconds: elapsed() / 1000 };
}

process.on('message', (order: Order | 'enough') => {
  if (order === 'enough') isCalledOff = true;
  else void deliver(order).then((delivery) => process.send?.(delivery));
});
