import { messageOf } from '../../base/errors.js';
import type { ControllerContext, Part } from '../context.js';
import { isGamePod, runAgents } from './index.js';

export function agentsPart({
  api,
  clock,
  log,
  meters,
  nodes,
  pods,
  settings: { agent: release },
}: ControllerContext): Part {
  if (!release) return {};
  const gamePods = pods.index((pod) => (isGamePod(pod) ? pod.spec.nodeName : undefined));
  const gamePodsOn = (nodeName: string): number => gamePods.count(nodeName);
  const onError = (error: unknown, key?: string): void => log.warn({ queue: 'agents', key }, messageOf(error));
  return { lead: (signal) => runAgents({ api, clock, nodes, pods, gamePodsOn, release, meters, onError }, signal) };
}
