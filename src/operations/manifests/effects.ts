// What a write does beyond storing its object, judged by the object before and after its dry run.
import { isDeepStrictEqual } from 'node:util';
import type { Kind, KubeObject } from '../../base/kube-object.js';
import { shortName } from '../../reports/names.js';
import { Node, Pod } from '../../resources/core/index.js';
import { devAddressOf, type Fleet, type FleetAutoscaler, GameServer, selectsItsNode } from '../../resources/index.js';
import { isKind } from '../owners.js';

const changed = <T>(before: T, after: T, read: (object: T) => unknown): boolean =>
  !isDeepStrictEqual(read(before), read(after));

interface Danger {
  readonly change: string;
  /** Absent if it threatens every match that the object holds. */
  readonly threatens?: (server: GameServer) => boolean;
}

/** The change that could end the matches which this object holds, if it has one. */
export function dangerOf(kind: Kind, before: KubeObject, after: KubeObject): Danger | undefined {
  // Kubernetes deletes an object whose owners it cannot find.
  const owners = ({ metadata }: KubeObject): string[] => (metadata.ownerReferences ?? []).map(({ uid }) => uid);
  if (changed(before, after, owners) && owners(after).length > 0) return { change: 'a change of its owners' };
  if (isKind(kind, Pod) && changed(before as Pod, after as Pod, ({ spec }) => spec)) {
    return { change: 'a change of its spec' };
  }
  if (isKind(kind, Node)) return dangerOfNode(before, after);
  if (!isKind(kind, GameServer)) return undefined;
  const [was, is] = [before as GameServer, after as GameServer];
  if (changed(was, is, devAddressOf)) return { change: 'a change of its development address' };
  const field = (['health', 'ports', 'sdkServer'] as const).find((name) => changed(was, is, ({ spec }) => spec[name]));
  return field && { change: `a change of spec.${field}` };
}

function dangerOfNode(before: Node, after: Node): Danger | undefined {
  // A toleration may name the value too.
  const evicting = ({ spec }: Node): string[] =>
    (spec?.taints ?? []).filter(({ effect }) => effect === 'NoExecute').map(({ key, value }) => `${key}=${value}`);
  if (evicting(after).some((taint) => !evicting(before).includes(taint))) return { change: 'a NoExecute taint' };
  if (!changed(before, after, ({ metadata }) => metadata.labels)) return undefined;
  return {
    change: 'a change of its labels',
    threatens: (server) => selectsItsNode(server, before) && !selectsItsNode(server, after),
  };
}

export function podWarning(before: GameServer, after: GameServer): string | undefined {
  const isForPod = changed(before, after, ({ spec: { template, ports, sdkServer } }) => [template, ports, sdkServer]);
  if (!isForPod || devAddressOf(after) !== undefined) return undefined;
  const command = `\`kube-up delete ${shortName(after.metadata)}\``;
  return `the new spec is stored, but a pod that it already has stays as it is. To replace that, run ${command} and apply the file again.`;
}

export function replicasWarning(before: Fleet, wanted: number, { metadata }: FleetAutoscaler): string {
  const effect =
    wanted === before.spec.replicas
      ? 'will undo its work'
      : `takes the fleet from ${before.spec.replicas} to ${wanted}`;
  return `the autoscaler ${metadata.name} sizes this fleet, and replicas in the file ${effect} until it next acts. Take replicas out of the file.`;
}
