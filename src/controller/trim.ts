// The caches hold every pod, node and server, so they keep only what is read.
import { isDeepStrictEqual } from 'node:util';
import {
  type Container,
  type ContainerStatus,
  type Node,
  type Pod,
  type PodTemplate,
  PRESSURE_TAINTS,
} from '../resources/core/index.js';
import type { GameServer } from '../resources/index.js';

const SHARED_TEMPLATES = 1000;

const trimContainer = ({ name, ports }: Container): Container => ({ name, ports });
const trimStatus = ({ name, state, lastState }: ContainerStatus): ContainerStatus => ({ name, state, lastState });

export function trimPod({ metadata, spec, status = {} }: Pod): Pod {
  const { nodeName, nodeSelector, affinity, tolerations } = spec;
  const ours = Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith('kube-up.dev/'));
  return {
    metadata: { ...metadata, annotations: Object.fromEntries(ours) },
    spec: {
      ...(nodeName ? { nodeName } : { nodeSelector, affinity, tolerations }),
      containers: spec.containers.map(trimContainer),
      initContainers: spec.initContainers?.map(trimContainer),
    },
    status: {
      phase: status.phase,
      reason: status.reason,
      message: status.message,
      podIPs: status.podIPs,
      conditions: status.conditions?.filter((condition) => condition.type === 'PodScheduled' && !nodeName),
      containerStatuses: status.containerStatuses?.map(trimStatus),
      initContainerStatuses: status.initContainerStatuses?.map(trimStatus),
    },
  };
}

export function trimNode({ metadata, spec, status = {} }: Node): Node {
  const conditions = status.conditions?.filter(({ type }) => type === 'Ready' || type in PRESSURE_TAINTS);
  return { metadata, spec, status: { addresses: status.addresses, allocatable: status.allocatable, conditions } };
}

/** A pod template is most of a server, and a set's servers all have the same one, so they share one copy. */
export function templateSharer(): (server: GameServer) => GameServer {
  const templates = new Map<string, PodTemplate>();
  return (server) => {
    const owner = server.metadata.ownerReferences?.[0]?.uid;
    if (owner === undefined) return server;
    const template = templates.get(owner);
    if (template && isDeepStrictEqual(template, server.spec.template)) {
      return { ...server, spec: { ...server.spec, template } };
    }
    if (templates.size >= SHARED_TEMPLATES) templates.clear();
    templates.set(owner, server.spec.template);
    return server;
  };
}
