import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isExpired } from '../../src/kube/index.js';
import { watchDecoder } from '../../src/kube/watch-stream.js';
import { seeded } from '../support/properties.js';

test('events survive being cut anywhere', () => {
  const events = fc.array(fc.record({ type: fc.constant('ADDED'), object: fc.string({ unit: 'binary' }) }));
  const property = fc.property(events, fc.integer({ min: 1, max: 60 }), (sent, size) => {
    const received: unknown[] = [];
    const decode = watchDecoder((event) => received.push(event));
    const text = sent.map((event) => `${JSON.stringify(event)}\n`).join('');
    for (let at = 0; at < text.length; at += size) decode(text.slice(at, at + size));
    expect(received).toEqual(sent);
  });
  fc.assert(property, seeded());
});

test('an ERROR event is thrown as its status, after the events before it and with none after it', () => {
  const ADDED = '{"type":"ADDED","object":{}}\n';
  const property = fc.property(fc.nat(3), fc.nat(3), fc.nat(200), (before, after, at) => {
    let received = 0;
    const decode = watchDecoder(() => received++);
    const text = `${ADDED.repeat(before)}\n{"type":"ERROR","object":{"code":410}}\n${ADDED.repeat(after)}`;
    expect(() => [text.slice(0, at), text.slice(at)].forEach(decode)).toThrow(expect.toSatisfy(isExpired) as Error);
    expect(received).toBe(before);
  });
  fc.assert(property, seeded());
});
