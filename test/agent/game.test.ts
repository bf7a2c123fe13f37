import { expect, test } from 'vitest';
import { Game } from '../../src/agent/sdk/game.js';
import { ServerRecord } from '../../src/agent/sdk/record.js';
import { SECOND } from '../../src/base/clock.js';
import { ANNOTATIONS, type GameServer } from '../../src/resources/index.js';
import { aServer } from '../support/servers.js';
import { VirtualClock } from '../support/virtual-clock.js';

/** It stores nothing, and hears only what the test tells it. */
class CutOffRecord extends ServerRecord {
  hear(stored: GameServer) {
    this.show({ stored, draft: stored });
  }

  save(draft: GameServer) {
    this.show({ stored: this.versions!.stored, draft });
  }

  async catchUp() {}
}

test('a Ready ends every earlier allocation that a late watch shows after it, and no later one', async () => {
  const clock = new VirtualClock();
  const record = new CutOffRecord(clock);
  record.hear(aServer('s', { state: 'Ready' }));
  await new Game(record, clock).ready();
  const states = [-20, -10, 1].map((seconds) => {
    const annotations = { [ANNOTATIONS.lastAllocated]: new Date(clock.now() + seconds * SECOND).toISOString() };
    record.hear(aServer('s', { state: 'Allocated' }, { annotations }));
    return record.versions?.draft.status.state;
  });
  expect(states).toEqual(['Ready', 'Ready', 'Allocated']);
});
