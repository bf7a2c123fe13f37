import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { MINUTE, SECOND } from '../../src/base/clock.js';
import { type CacheOptions, WatchCache } from '../../src/kube/index.js';
import { VirtualClock } from '../support/virtual-clock.js';
import { LateApi, settle, Thing } from './late-api.js';

async function start(options: Partial<CacheOptions<Thing>> = {}) {
  const [server, clock, stop] = [new LateApi(), new VirtualClock(), new AbortController()];
  const errors: unknown[] = [];
  const changes: string[] = [];
  const cache = new WatchCache(server.api, Thing, { clock, onError: (error) => errors.push(error), ...options });
  cache.onChange((before, after) => changes.push(`${before?.color ?? '-'}>${after?.color ?? '-'}`));
  const running = cache.run(stop.signal);
  const finish = () => (stop.abort(), running);
  onTestFinished(finish);
  await cache.synced();
  await clock.advance(SECOND);
  return { server, clock, cache, errors, changes, finish };
}

/** A request that the server has carried out, and whose reply arrives when the test says. */
function lateReply<T>(result: T) {
  let arrive = () => {};
  const reply = new Promise<T>((resolve) => (arrive = () => resolve(result)));
  return { reply, arrive };
}

test('indexes and handlers follow adds, changes and deletes', async () => {
  const { server, cache, changes } = await start();
  server.put('a', 'red');
  server.deliver();
  const byColor = cache.index((thing) => thing.color);
  server.put('b', 'red');
  server.put('a', 'blue');
  server.deliver();
  expect(byColor.get('red').map((thing) => thing.metadata.name)).toEqual(['b']);
  server.remove('b');
  server.deliver();
  expect([...byColor.keys()]).toEqual(['blue']);
  expect(changes).toEqual(['->red', '->red', 'red>blue', 'red>-']);
});

test('our own write shows at once, and the late watch neither undoes nor repeats it', async () => {
  const { server, cache, changes } = await start();
  server.put('a', 'red');
  await cache.track(async () => server.put('a', 'blue'));
  server.deliver(1);
  expect(cache.get('a')?.color).toBe('blue');
  server.put('a', 'green');
  server.deliver();
  expect(changes).toEqual(['->blue', 'blue>green']);
});

test('a reply that the watch has overtaken is ignored', async () => {
  const { server, cache } = await start();
  const { reply, arrive } = lateReply(server.put('a', 'red'));
  const writing = cache.track(() => reply);
  server.put('a', 'blue');
  server.deliver();
  arrive();
  await writing;
  expect(cache.get('a')?.color).toBe('blue');
});

test('our own delete hides the object from a watch that is still adding it', async () => {
  const { server, cache, changes } = await start();
  const thing = await cache.track(async () => server.put('a', 'red'));
  await cache.trackDelete(thing, async () => server.remove('a'));
  server.deliver();
  expect(changes).toEqual(['->red', 'red>-']);
});

test('a fresh read goes into the cache, also when it finds nothing', async () => {
  const { server, cache } = await start();
  server.put('a', 'red');
  await cache.refresh({ name: 'a' });
  expect(cache.get('a')?.color).toBe('red');
  server.remove('a');
  expect(await cache.refresh({ name: 'a' })).toBeUndefined();
  expect(cache.size).toBe(0);
});

test('after an expired watch, a list reports what was missed', async () => {
  const { server, clock, changes, errors } = await start();
  for (const name of ['kept', 'gone', 'reused']) server.put(name, name);
  server.deliver();
  server.remove('gone');
  server.remove('reused');
  server.put('reused', 'anew');
  changes.length = 0;
  server.expireWatch();
  await clock.advance(SECOND);
  expect(changes).toEqual(['gone>-', 'reused>-', '->anew']);
  expect(errors).toEqual([]);
});

test('a create that crosses a list is not lost', async () => {
  const { server, cache } = await start();
  const { reply, arrive } = lateReply(undefined);
  server.listGate = reply;
  server.expireWatch();
  await settle();
  await cache.track(async () => server.put('a', 'red'));
  arrive();
  await settle();
  expect(cache.get('a')?.color).toBe('red');
});

test('a silent watch is opened again where it stopped', async () => {
  const { server, clock, errors } = await start();
  await clock.advance(30 * SECOND);
  expect(server.calls).toEqual(['list', 'watch', 'watch']);
  expect(String(errors[0])).toContain('The watch of things was silent for 30s');
});

test('an outage is retried with a growing delay, and leaves no timer behind', async () => {
  const { server, clock, cache, finish } = await start();
  server.failure = new Error('down');
  server.endWatch(server.failure);
  await clock.advance(MINUTE);
  expect(server.calls.length).toBeLessThan(30);
  server.failure = undefined;
  server.put('a');
  await clock.advance(3 * SECOND);
  server.deliver();
  expect(cache.size).toBe(1);
  await finish();
  expect(clock.pendingTimers).toBe(0);
});

test('a write that the watch never confirms is settled by a list', async () => {
  const { clock, cache } = await start();
  await cache.track(async () => ({ metadata: { name: 'ghost', uid: 'u', resourceVersion: 'x' }, step: 0 }));
  await clock.advance(3 * MINUTE);
  expect(cache.size).toBe(0);
});

test('a handler that throws blinds no other', async () => {
  const { server, cache, errors } = await start({ trim: (thing) => ({ ...thing, color: 'trimmed' }) });
  const seen: unknown[] = [];
  cache.onChange(() => expect.fail('broken'));
  cache.onChange((_, after) => seen.push(after?.color));
  server.put('a', 'red');
  server.deliver();
  expect([seen, errors.length]).toEqual([['trimmed'], 1]);
});

test('whatever the order of writes, replies, events and lists, the cache ends equal to the store', async () => {
  const action = fc.constantFrom(
    'ours',
    'theirs',
    'ourDelete',
    'theirDelete',
    'reply',
    'event',
    'expire',
    'list',
    'read',
  );
  const history = fc.array(fc.tuple(action, fc.constantFrom('a', 'b')), { maxLength: 40, size: 'max' });
  const property = fc.asyncProperty(history, async (steps) => {
    const { server, clock, cache, finish } = await start();
    const replies: (() => void)[] = [];
    const later = <T>(result: T) => {
      const { reply, arrive } = lateReply(result);
      replies.push(arrive);
      return reply;
    };
    let answerList = () => {};
    for (const [step, name] of steps) {
      const known = cache.get(name);
      if (step === 'ours') void cache.track(() => later(server.put(name)));
      if (step === 'theirs') server.put(name);
      if (step === 'theirDelete') server.remove(name);
      if (step === 'ourDelete' && known && known.metadata.uid === server.stored.get(name)?.metadata.uid) {
        void cache.trackDelete(known, () => later(server.remove(name)));
      }
      if (step === 'reply') (name === 'a' ? replies.shift() : replies.pop())?.();
      if (step === 'event') server.deliver(1);
      if (step === 'read') void cache.refresh({ name });
      if (step === 'list' || step === 'expire') answerList();
      if (step === 'expire') {
        ({ reply: server.listGate, arrive: answerList } = lateReply(undefined));
        server.expireWatch();
      }
      await clock.advance(step === 'expire' ? SECOND : 0);
    }
    for (const arrive of [answerList, ...replies]) arrive();
    await clock.advance(5 * SECOND);
    server.deliver();
    expect(new Set(cache.values())).toEqual(new Set(server.stored.values()));
    await finish();
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('however late the watch and the answers to reads are, an object never steps back', async () => {
  const move = fc.constantFrom('ours', 'theirs', 'event', 'read', 'oldest answer', 'newest answer');
  const property = fc.asyncProperty(fc.array(move, { maxLength: 30, size: 'max' }), async (moves) => {
    const { server, cache, finish } = await start();
    const shown: number[] = [];
    const answers: (() => void)[] = [];
    cache.onChange((_, after) => shown.push(after?.step ?? 0));
    for (const next of moves) {
      if (next === 'ours') await cache.track(async () => server.put('a'));
      if (next === 'theirs') server.put('a');
      if (next === 'event') server.deliver(1);
      if (next === 'read') {
        const { reply, arrive } = lateReply(undefined);
        server.readGate = reply;
        answers.push(arrive);
        void cache.refresh({ name: 'a' });
      }
      if (next === 'oldest answer') answers.shift()?.();
      if (next === 'newest answer') answers.pop()?.();
      await settle();
    }
    server.deliver();
    expect(shown).toEqual([...new Set(shown)].sort((a, b) => a - b));
    expect(cache.get('a')).toEqual(server.stored.get('a'));
    await finish();
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});
