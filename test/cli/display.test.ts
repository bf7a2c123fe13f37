import { Writable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { SECOND } from '../../src/base/clock.js';
import { Display } from '../../src/cli/display.js';
import { VirtualClock } from '../support/virtual-clock.js';

function displayOn(terminal: boolean, env: NodeJS.ProcessEnv = {}) {
  const writes: string[] = [];
  const stream = new Writable({
    write(chunk: Buffer, _, next) {
      writes.push(chunk.toString());
      next();
    },
  });
  const cursor = { cursorTo: () => true, moveCursor: () => true, clearLine: () => true };
  const screen = Object.assign(stream, { isTTY: terminal, columns: 40, rows: 24, ...cursor });
  const clock = new VirtualClock();
  const display = new Display(screen, env, clock);
  onTestFinished(() => display.stop());
  return {
    display,
    clock,
    text: () => writes.join(''),
    lastFrame: () => writes.findLast((text) => text.includes('(')),
  };
}

test.each([
  { where: 'a pipe', terminal: false, env: {} },
  { where: "a CI job's terminal", terminal: true, env: { CI: 'true', NO_COLOR: '1' } },
])('$where gets plain lines, and not every tick of a counter', async ({ terminal, env }) => {
  const { display, clock, text } = displayOn(terminal, env);
  display.show({ kind: 'started', step: 'Minions' });
  for (const n of [1, 2, 3]) display.show({ kind: 'update', step: 'Minions', text: `${n} of 9 running` });
  display.show({ kind: 'update', step: 'Minions', text: 'joining\x1b[2J' });
  await clock.advance(75 * SECOND);
  display.show({ kind: 'done', step: 'Minions' });
  display.show({ kind: 'debug', text: 'only with --verbose' });
  expect(text()).toBe('Minions: started\nMinions: 1 of 9 running\nMinions: joining[2J\nMinions: done (1m15s)\n');
});

test('a terminal gets one line for each running step, with its time, cut to the width', async () => {
  const { display, clock, lastFrame } = displayOn(true);
  display.show({ kind: 'started', step: 'Master' });
  await clock.advance(3 * SECOND);
  display.show({ kind: 'started', step: 'Minions' });
  display.show({ kind: 'update', step: 'Minions', text: 'x'.repeat(100) });
  await clock.advance(2 * SECOND);
  await expect.poll(() => lastFrame()?.slice(2)).toBe(`Master (5s)\n  Minions (2s): ${'x'.repeat(23)}`);
});

test.each([
  { env: {}, line: '\x1b[32m✔\x1b[0m VPC\n' },
  { env: { NO_COLOR: '1' }, line: '✔ VPC\n' },
])('colours follow $env', ({ env, line }) => {
  const { display, text } = displayOn(true, env);
  display.show({ kind: 'done', step: 'VPC' });
  expect(text()).toBe(line);
});
