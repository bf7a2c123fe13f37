// What kube-scheduler and the garbage collectors do, as far as a fleet can tell.
import { groupBy } from '../../../../src/base/collections.js';
import type { Kind, KubeObject } from '../../../../src/base/kube-object.js';
import { timestampOf } from '../../../../src/base/timestamp.js';
import { conditionOf, Node, Pod } from '../../../../src/resources/core/index.js';
import { Fleet, GameServer, GameServerSet } from '../../../../src/resources/index.js';
import { nth, type World } from '../world.js';

const FAMILY_LINE: Kind[] = [Fleet, GameServerSet, GameServer, Pod];

/** Such as `7000/UDP`. */
export const hostPortsOf = ({ spec }: Pod) =>
  spec.containers.flatMap(({ ports = [] }) => ports.map(({ hostPort, protocol }) => `${hostPort}/${protocol}`));

export const podsOn = ({ api }: World, { metadata }: Node) =>
  api.all(Pod).filter(({ spec }) => spec.nodeName === metadata.name);

/** Why the node cannot take a pod with these ports, in the scheduler's words. */
export function objectionTo(world: World, node: Node, ports: readonly string[]) {
  if (node.spec?.unschedulable) return 'node(s) were unschedulable';
  if (node.spec?.taints?.length) return 'node(s) had untolerated taint(s)';
  const pods = podsOn(world, node).filter(({ status }) => status?.phase !== 'Succeeded' && status?.phase !== 'Failed');
  if (pods.some((pod) => hostPortsOf(pod).some((port) => ports.includes(port)))) {
    return "node(s) didn't have free ports for the requested pod ports";
  }
  return pods.length >= Number(node.status?.allocatable?.pods) ? 'Too many pods' : undefined;
}

export function runScheduler(world: World) {
  const { api, time } = world;
  const waiting = new Set<string>();
  let isBusy = false;

  function takeNext() {
    const [uid] = waiting;
    if (isBusy || uid === undefined) return;
    waiting.delete(uid);
    const find = () => api.all(Pod).find(({ metadata, spec }) => metadata.uid === uid && !spec.nodeName);
    const pod = find();
    if (!pod) return takeNext();
    const [nodes, ports] = [api.all(Node), hostPortsOf(pod)];
    const byObjection = groupBy(nodes, (node) => objectionTo(world, node, ports));
    const chosen = nth(byObjection.get(undefined) ?? [], Math.floor(time.random() * 60));
    const causes = Array.from(byObjection, ([objection, { length }]) => `${length} ${objection}`).sort();
    isBusy = true;
    // By then the node may be cordoned or gone.
    world.soon(() => {
      const current = find();
      if (current && chosen) api.patch(Pod, pod.metadata, { merge: { spec: { nodeName: chosen.metadata.name } } });
      else if (current) refuse(current, `0/${nodes.length} nodes are available: ${causes.join(', ')}.`);
      isBusy = false;
      takeNext();
    });
  }

  function refuse(pod: Pod, message: string) {
    if (conditionOf(pod, 'PodScheduled')?.message === message) return;
    const lastTransitionTime = conditionOf(pod, 'PodScheduled')?.lastTransitionTime ?? timestampOf(time.now());
    const conditions = [
      { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message, lastTransitionTime },
    ];
    api.patch(Pod, pod.metadata, { merge: { status: { conditions } } }, 'status');
  }

  function lookAt(pods: readonly Pod[]) {
    for (const { metadata, spec } of pods) if (!spec.nodeName) waiting.add(metadata.uid!);
    takeNext();
  }

  api.onChange(Node, () => lookAt(api.all(Pod)));
  api.onChange(Pod, ({ before, after }) => {
    if (!before) lookAt([after!]);
    else if (!after || ['Succeeded', 'Failed'].includes(after.status?.phase ?? '')) lookAt(api.all(Pod));
  });
}

export function runGarbageCollectors(world: World, podCollectionMs: number) {
  const { api, time } = world;
  const isStored = (kind: Kind, { metadata }: KubeObject) => api.find(kind, metadata)?.metadata.uid === metadata.uid;

  FAMILY_LINE.slice(1).forEach((kind, n) => {
    const ownerKind = FAMILY_LINE[n]!;
    const collectIfOrphan = (object: KubeObject) => {
      const [owner] = object.metadata.ownerReferences ?? [];
      if (!owner || isStored(ownerKind, { metadata: { ...owner, namespace: object.metadata.namespace } })) return;
      world.soon(() => isStored(kind, object) && api.delete(kind, object.metadata));
    };
    api.onChange(kind, ({ before, after }) => !before && collectIfOrphan(after!));
    api.onChange(ownerKind, ({ after }) => !after && api.all(kind).forEach(collectIfOrphan));
  });

  const collectIfStranded = (pod: Pod) => {
    if (!pod.spec.nodeName || api.find(Node, { name: pod.spec.nodeName })) return;
    time.after(podCollectionMs, () => isStored(Pod, pod) && api.delete(Pod, pod.metadata, { gracePeriodSeconds: 0 }));
  };
  api.onChange(Node, ({ after }) => !after && api.all(Pod).forEach(collectIfStranded));
  api.onChange(Pod, ({ before, after }) => after && !before?.spec.nodeName && collectIfStranded(after));
}
