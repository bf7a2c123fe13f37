import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isExpired } from '../../src/kube/index.js';
import { watchDecoder } from '../../src/kube/watch-stream.js';

test('events survive being cut anywhere', () => {
  const events = fc.array(fc.record({ type: fc.constant('ADDED'), object: fc.string({ unit: 'binary' }) }));
  const property = fc.property(events, fc.integer({ min: 1, max: 60 }), (sent, size) => {
    const received: unknown[] = [];
    const decode = watchDecoder((event) => received.push(event));
    const text = sent.map((event) => `${JSON.stringify(event)}\n`).join('');
    for (let at = 0; at < text.length; at += size) decode(text.slice(at, at + size));
    expect(received).toEqual(sent);
  });
  fc.assert(property, { seed: 1 });
});

test('an ERROR event is thrown as its status', () => {
  const decode = watchDecoder(() => expect.unreachable());
  expect(() => decode('{"type":"ERROR","object":{"code":410}}\n')).toThrow(expect.toSatisfy(isExpired) as Error);
});
