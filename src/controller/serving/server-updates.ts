// What an update of a GameServer may not undo. It is put back rather than refused, so a file can be applied again.
import {
  ANNOTATIONS,
  devAddressOf,
  FINALIZER,
  type GameServer,
  type GameServerPort,
  isMatch,
  isReplaceable,
  OWN_ANNOTATIONS,
  OWN_LABELS,
  protocolsOf,
  SDK_PREFIX,
  withoutKeys,
} from '../../resources/index.js';
import { allocatedKeys } from '../allocation/actions.js';
import { awaitsPorts } from '../ports/allocator.js';

export interface Kept {
  readonly server: GameServer;
  /** About what was asked for and not done. What the update only left out is put back in silence. */
  readonly warnings: readonly string[];
}

/** Whether `stored` is what the controller made of `written`, or of one of its protocols. */
const cameFrom = (written: GameServerPort, stored: GameServerPort): boolean =>
  protocolsOf(stored).every((protocol) => protocolsOf(written).includes(protocol)) &&
  (['portPolicy', 'containerPort', 'hostPort'] as const).every(
    (field) => !written[field] || written[field] === stored[field],
  );

/** A pod's ports cannot change, so neither can its server's once it has their numbers. */
function keepPorts(stored: GameServer, update: GameServer): Kept {
  if (awaitsPorts(stored) || devAddressOf(stored)) return { server: update, warnings: [] };
  const [had, asked] = [stored.spec.ports ?? [], update.spec.ports ?? []];
  const isSame =
    asked.every((entry) => had.some((one) => cameFrom(entry, one))) &&
    had.every((one) => asked.some((entry) => cameFrom(entry, one)));
  return {
    server: { ...update, spec: { ...update.spec, ports: stored.spec.ports } },
    warnings: isSame ? [] : ['spec.ports is kept, as the server has its ports. To change them, make a new server.'],
  };
}

/** A program may write the status, but a match that it starts does not answer to the request ids of the last one. */
export function keepFromProgram(stored: GameServer, update: GameServer): Kept {
  const { metadata } = update;
  const annotations = withoutKeys(
    metadata.annotations,
    stored.status.state === 'Allocated' ? [] : [ANNOTATIONS.servedRequests],
  );
  return keepPorts(stored, { ...update, metadata: { ...metadata, annotations } });
}

/** A file may be an export from long ago, so it sets nothing that the controller, an allocation or the game wrote. */
export function keepFromFile(stored: GameServer, file: GameServer): Kept {
  const { state } = stored.status;
  const warnings: string[] = [];
  if (file.status.state && file.status.state !== state)
    warnings.push(`status is not set from a file. The server stays ${state}.`);

  function merged(field: 'labels' | 'annotations', ours: readonly string[]): Record<string, string> {
    const [had = {}, asked = {}] = [stored.metadata[field], file.metadata[field]];
    const allocated = isMatch(stored) ? allocatedKeys(stored) : [];
    const kept = Object.entries(had).filter(
      ([key]) => ours.includes(key) || allocated.includes(key) || key.startsWith(SDK_PREFIX),
    );
    for (const [key, value] of kept) {
      if (Object.hasOwn(asked, key) && asked[key] !== value && !OWN_ANNOTATIONS.includes(key)) {
        warnings.push(`metadata.${field}[${key}] is kept, as kube-up, an allocation or the game set it.`);
      }
    }
    return { ...withoutKeys(asked, ours), ...Object.fromEntries(kept) };
  }

  const { ownerReferences: owners = [], finalizers = [] } = file.metadata;
  const metadata = {
    ...file.metadata,
    // A server with no set may carry a fleet's label, to be allocated along with that fleet.
    labels: merged('labels', isReplaceable(stored) ? OWN_LABELS : []),
    annotations: merged('annotations', OWN_ANNOTATIONS),
    // An owner that is gone would have Kubernetes delete the server.
    ownerReferences: isReplaceable(stored) || isReplaceable(file) ? (stored.metadata.ownerReferences ?? []) : owners,
    finalizers: [
      ...new Set([...finalizers, ...(stored.metadata.finalizers?.filter((name) => name === FINALIZER) ?? [])]),
    ],
  };
  const spec = { ...file.spec, container: file.spec.container ?? stored.spec.container };
  const withPorts = keepPorts(stored, { ...file, metadata, spec, status: stored.status });
  return { server: withPorts.server, warnings: [...warnings, ...withPorts.warnings] };
}
