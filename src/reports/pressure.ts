import { type Node, pressuresOn } from '../resources/core/index.js';
import { isMasterNode } from '../resources/node-states.js';
import type { Problem } from './types.js';

const ON_MINION: Readonly<Record<string, string>> = {
  MemoryPressure: "Raise the games' memory requests to what they use, or give the group a type with more memory.",
  DiskPressure: 'Have the games write fewer files and logs, or give the group a larger disk.',
  PIDPressure: 'Look for a game that leaks processes or threads.',
};

export function pressureProblems(node: Node): Problem[] {
  const pressures = pressuresOn(node);
  if (pressures.length === 0) return [];
  const { name: subject } = node.metadata;
  const isMaster = isMasterNode(node);
  const effect = isMaster
    ? 'so its kubelet may evict pods, and allocations may slow down'
    : 'so it gives up its idle servers and takes no new match';
  const remedy = isMaster
    ? 'Move pods of your own off it, or give the masters a larger type or disk and run `kube-up replace`.'
    : pressures.map((type) => ON_MINION[type]).join(' ');
  const message = `${subject} reports ${pressures.join(' and ')}, ${effect}.`;
  return [{ code: 'node-under-pressure', subject, message, remedy }];
}
