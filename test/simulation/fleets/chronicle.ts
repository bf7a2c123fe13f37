// Counts what a history reaches, and tells each write when it is traced.
import type { Kind, KubeObject } from '../../../src/base/kube-object.js';
import { conditionOf, Node, Pod } from '../../../src/resources/core/index.js';
import { Fleet, GameServer, GameServerSet } from '../../../src/resources/index.js';
import { START } from './timeline.js';
import type { World } from './world.js';

export function tell({ observer, time }: World, line: () => string) {
  observer.trace?.(`${((time.now() - START) / 1000).toFixed(3).padStart(9)} ${line()}`);
}

export function keepChronicle(world: World) {
  const { api, observer } = world;

  api.onChange(GameServer, ({ before, after }) => {
    const { state, reason } = after?.status ?? {};
    if (!state || (state === before?.status.state && reason === before.status.reason)) return;
    observer.count(`server: ${state}${reason ? `, ${reason}` : ''}`);
  });
  api.onChange(GameServerSet, ({ after }) => {
    if (!after && world.author.role === 'controller') observer.count('rollout finished');
  });

  function follow<T extends KubeObject>(kind: Kind<T>, describe: (object: T) => unknown[]) {
    api.onChange(kind, ({ before, after, version }) => {
      const marks = after ? [...describe(after), after.metadata.deletionTimestamp && 'deleting'] : ['gone'];
      const name = `${kind.kind} ${(after ?? before)!.metadata.name}`;
      tell(world, () => `v${version} ${world.author.name}: ${name} ${marks.filter(Boolean).join(' ')}`);
    });
  }
  if (!observer.trace) return;
  follow(Fleet, ({ spec, status }) => [`wants ${spec.replicas}`, status?.conditions?.[0]?.message]);
  follow(GameServerSet, ({ spec, status }) => [`wants ${spec.replicas}`, `has ${status?.replicas}`]);
  follow(GameServer, ({ spec, status }) => [
    status.state,
    status.reason,
    status.nodeName,
    spec.ports?.map(({ hostPort }) => hostPort).join(),
    status.lists?.tickets?.values.join(),
  ]);
  follow(Pod, (pod) => [pod.status?.phase, pod.spec.nodeName ?? conditionOf(pod, 'PodScheduled')?.message]);
  follow(Node, (node) => [`Ready=${conditionOf(node, 'Ready')?.status}`, node.spec?.unschedulable && 'cordoned']);
}
