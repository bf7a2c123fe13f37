// A file saved from `kubectl get` also holds what the cluster wrote at that moment.
import { GameServer, type GameServerPort, isChosenPort } from '../../resources/index.js';

interface Unchecked {
  kind?: unknown;
  metadata?: { uid?: unknown } | null;
  spec?: { ports?: unknown } | null;
  status?: { state?: unknown } | null;
}

export function isExport(object: object): boolean {
  const { metadata, status } = object as Unchecked;
  return Boolean(metadata?.uid || status?.state);
}

/** An exported server without the port numbers that the controller chose for it. Anything else stays as it is. */
export function withoutChosenPorts<T extends object>(object: T): T {
  const { kind, spec } = object as Unchecked;
  if (kind !== GameServer.kind || !isExport(object) || !Array.isArray(spec?.ports)) return object;
  const ports = spec.ports.map((port: Partial<GameServerPort> | null) => {
    const portPolicy = port?.portPolicy;
    if (!portPolicy || !isChosenPort({ portPolicy })) return port;
    const { hostPort, containerPort, ...rest } = port;
    return portPolicy === 'Passthrough' ? rest : { ...rest, containerPort };
  });
  return { ...object, spec: { ...spec, ports } };
}
