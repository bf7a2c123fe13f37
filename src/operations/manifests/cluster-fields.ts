// What the controller, an allocation or a game wrote is not a file's to set, to change or to take away.
import { isDeepStrictEqual } from 'node:util';
import type { KubeObject, ObjectMeta, OwnerReference } from '../../base/kube-object.js';
import {
  ANNOTATIONS,
  CONTROLLER_NAME,
  FINALIZER,
  GameServer,
  type GameServerPort,
  GameServerSet,
  isChosenPort,
  OWN_LABELS,
  resourceFor,
  SDK_PREFIX,
  withoutNulls,
} from '../../resources/index.js';
import { isKind } from '../owners.js';
import { isExport, withoutChosenPorts } from './exports.js';
import type { Manifest } from './parse.js';

export const FIELD_MANAGER = 'kube-up-apply';

type Written = Manifest['object'] & { spec?: unknown; status?: unknown };
type Fields = Record<string, Record<string, object>>;
type Part = 'labels' | 'annotations';

interface Stored extends KubeObject {
  metadata: ObjectMeta & { managedFields?: { manager?: string; fieldsV1?: Fields }[] };
  spec?: unknown;
  status?: unknown;
}

interface Prepared {
  readonly object: Written;
  /** Where the file says otherwise, and was not followed. */
  readonly kept: readonly string[];
}

/** Kubernetes' own, of an object of any kind. */
const API_SERVER_FIELDS: readonly string[] = [
  'uid',
  'resourceVersion',
  'managedFields',
  'generation',
  'selfLink',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
];
const CONTROLLER_ANNOTATIONS: readonly string[] = [
  ANNOTATIONS.sdkVersion,
  ANNOTATIONS.lastAllocated,
  ANNOTATIONS.erroredAt,
];

const isOurs = ({ apiVersion }: OwnerReference): boolean => apiVersion === GameServer.apiVersion;

/** The fleet, set or server for which the controller made this. */
export const controllingOwner = ({ metadata }: Manifest['object'] | KubeObject): OwnerReference | undefined =>
  [metadata.ownerReferences].flat().find((owner) => owner?.controller && isOurs(owner));

/** What to send for a manifest, given what the cluster has under its name. */
export function prepare(manifest: Written, stored: Stored | undefined): Prepared {
  const isAgones = resourceFor(manifest) !== undefined;
  // These are checked as if their nulls were absent, and a server-side apply would refuse some.
  const { status, ...written } = isAgones ? withoutNulls(withoutChosenPorts(manifest)) : manifest;
  const metadata = Object.fromEntries(
    Object.entries(written.metadata).filter(([key]) => !API_SERVER_FIELDS.includes(key)),
  );
  // Another kind's status is its author's, unless the kind keeps it apart, and then the API server passes over it.
  if (!isAgones) return { object: { ...manifest, metadata }, kept: [] };

  const kept: string[] = [];
  const entries = (part: Part): Record<string, string> | undefined => {
    const [wanted = {}, present = {}] = [written.metadata[part], stored?.metadata[part]];
    const isClusters = (key: string): boolean => isClustersKey(part, key, manifest, stored);
    const own = Object.entries(wanted).filter(([key]) => !isClusters(key));
    const theirs = Object.entries(present).filter(([key]) => isClusters(key));
    for (const [key, value] of theirs) if ((wanted[key] ?? value) !== value) kept.push(`metadata.${part}[${key}]`);
    // A server-side apply removes what it once set and now leaves out.
    const all = unlessEmpty([...own, ...theirs.filter(([key]) => wrote(FIELD_MANAGER, stored, part, key))]);
    return all && Object.fromEntries(all);
  };
  const { finalizers = [], ownerReferences = [] } = written.metadata;
  const { finalizers: storedFinalizers = [], ownerReferences: storedOwners = [] } = stored?.metadata ?? {};
  const isServer = isKind(manifest, GameServer);
  const isMade = stored !== undefined && controllingOwner(stored) !== undefined;
  if (isMade && !isDeepStrictEqual(written.spec, withoutChosenPorts(stored).spec)) kept.push('spec');
  const object = {
    ...written,
    metadata: {
      ...metadata,
      labels: entries('labels'),
      annotations: entries('annotations'),
      finalizers: unlessEmpty([
        ...finalizers.filter((name) => name !== FINALIZER),
        ...storedFinalizers.filter((name) => name === FINALIZER),
      ]),
      ownerReferences: unlessEmpty([...ownerReferences.filter((one) => !isOurs(one)), ...storedOwners.filter(isOurs)]),
      // The write then loses to an allocation, or a choice of ports, that is made meanwhile.
      ...((isServer || isKind(manifest, GameServerSet)) && { resourceVersion: stored?.metadata.resourceVersion }),
    },
    spec: isMade ? stored.spec : isServer && stored ? withPortsOf(stored as GameServer, written) : written.spec,
    ...(isServer &&
      fieldsOf(FIELD_MANAGER, stored).some((fields) => 'f:status' in fields) && { status: stored?.status }),
  };
  return { object, kept };
}

function isClustersKey(part: Part, key: string, manifest: Written, stored: Stored | undefined): boolean {
  if (part === 'annotations' && (CONTROLLER_ANNOTATIONS.includes(key) || key.startsWith('kube-up.dev/'))) return true;
  const isPresent = stored?.metadata[part]?.[key] !== undefined;
  if (stored && controllingOwner(stored)) {
    // A set's servers keep no record of who wrote what, until their first apply.
    const isFiles = wrote(FIELD_MANAGER, stored, part, key);
    if (OWN_LABELS.includes(key) || (isPresent && !isFiles)) return true;
  }
  // A person may give a game's key its first value.
  if (key.startsWith(SDK_PREFIX)) return isExport(manifest) || isPresent;
  // An allocation picks its own keys, so only the API server's record of who wrote what can tell them.
  return wrote(CONTROLLER_NAME, stored, part, key);
}

const fieldsOf = (manager: string, stored: Stored | undefined): Fields[] =>
  (stored?.metadata.managedFields ?? []).flatMap((entry) =>
    entry.manager === manager && entry.fieldsV1 ? [entry.fieldsV1] : [],
  );

const wrote = (manager: string, stored: Stored | undefined, part: Part, key: string): boolean =>
  fieldsOf(manager, stored).some((fields) => `f:${key}` in (fields['f:metadata']?.[`f:${part}`] ?? {}));

/** A list is applied whole, so the numbers that the controller chose, and the defaults, must be sent again. */
function withPortsOf(stored: GameServer, { spec }: Pick<Written, 'spec'>): unknown {
  const { ports, ...rest } = spec as { ports?: Partial<GameServerPort>[] };
  const merged = ports?.map((port, n) => {
    const all = stored.spec.ports ?? [];
    const known = all.find(({ name }) => name && name === port.name) ?? all[n];
    if (!known || known.portPolicy !== (port.portPolicy ?? 'Dynamic')) return port;
    const { range, container, hostPort, containerPort } = known;
    const chosen = known.portPolicy === 'Passthrough' ? { hostPort, containerPort } : { hostPort };
    return { range, container, ...port, ...(isChosenPort(known) && chosen) };
  });
  return { container: stored.spec.container, ...rest, ports: merged };
}

const unlessEmpty = <T>(items: T[]): T[] | undefined => (items.length > 0 ? items : undefined);
