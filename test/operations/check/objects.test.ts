import { expect, test } from 'vitest';
import { resolveSettings } from '../../../src/config/index.js';
import { gamePod } from '../../../src/controller/servers/game-pod.js';
import { gameOn } from '../../../src/operations/check/objects.js';
import { type GameServer, gameServerResource } from '../../../src/resources/index.js';
import { readDemand } from '../../../src/scaler/demand.js';
import { Needs } from '../../../src/scaler/needs.js';
import { aNode } from '../../support/servers.js';

const draft = gameOn({ id: 'run', image: 'node', startedAt: 0, lifetimeMs: 1 }, aNode('a'));
const game: GameServer = gameServerResource.parse({ ...draft, metadata: { ...draft.metadata, uid: 'game' } });
const pod = gamePod(game, () => []);

test("a check's game asks the scaler for no minion, and keeps none", () => {
  const needs = new Needs(resolveSettings({}));
  const placed = { ...pod, spec: { ...pod.spec, nodeName: 'a' } };
  for (const pods of [[], [placed]]) {
    expect(readDemand({ fleets: [], servers: [game], pods }, needs)).toMatchObject({ workloads: [], loads: new Map() });
  }
});

test('its pod preempts nothing, and Kubernetes finds no variable to expand in its program', () => {
  expect(pod.spec.priorityClassName).toBe('kube-up-game');
  expect(pod.spec.containers[0]!.command!.join(' ')).not.toMatch(/\$[($]/);
});
