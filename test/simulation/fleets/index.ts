// The real reconcilers, allocator and SDK writes, against a model of Kubernetes on a virtual clock.
import { setImmediate } from 'node:timers/promises';
import { SECOND } from '../../../src/base/clock.js';
import { GameServer } from '../../../src/resources/index.js';
import type { Simulation } from '../simulate.js';
import { Cluster } from './cluster.js';
import { histories, type History } from './history.js';
import { isWaiting } from './promises/rest.js';

const WARM_UP_MS = 3 * SECOND;
const MOST_GROWTHS = 10;

export const simulation: Simulation<History> = {
  name: 'fleets',
  histories,
  async play(history, observer) {
    // Nothing else in a history lets the event loop turn.
    await setImmediate();
    const cluster = new Cluster(history, observer);
    const { world } = cluster;
    if (!history.isCold) await world.time.advance(WARM_UP_MS);
    for (const [action, waitMs] of history.steps) {
      cluster.take(action);
      await world.time.advance(waitMs);
    }

    if (history.endsUnderPressure) {
      cluster.machines.find(({ isCut }) => !isCut)?.runShortOfMemory();
      cluster.take({
        do: 'allocate',
        which: 0,
        requests: 4,
        apartMs: 5,
        joins: false,
        hasId: true,
        lastsMs: undefined,
        then: 'ready',
      });
      await world.time.advance(WARM_UP_MS);
    }

    world.endFaults();
    cluster.operator.rollBackBrokenGames();
    await cluster.comeToRest();

    // Each remedy wakes the controller and could hide what it had missed, so the cluster is judged before each.
    const silent = cluster.machines.filter(({ isCut }) => isCut);
    if (silent.length > 0) {
      await world.time.advance(history.lastSilenceMs);
      for (const machine of silent) machine.reconnect();
      await cluster.comeToRest();
    }
    for (let growths = 0; ; growths++) {
      const waiting = world.api.all(GameServer).filter(isWaiting);
      if (waiting.length === 0) return;
      if (growths === MOST_GROWTHS) throw new Error(`${waiting[0]!.metadata.name} waits however the cluster grows`);
      observer.count('rest with no room, then growth');
      for (let n = 0; n < Math.min(waiting.length, 2 ** growths * 2); n++) cluster.addNode();
      await cluster.comeToRest();
    }
  },
};
