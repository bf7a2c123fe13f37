// What differs with several masters, where each runs a controller and a scaler. The templates are for one.
import type { Kind, KubeObject } from '../base/kube-object.js';
import { ifPresent, type KubeApi, type Ref } from '../kube/index.js';
import { Deployment, Service } from '../resources/core/index.js';
import { CONTROLLER_NAME, SYSTEM_NAMESPACE } from '../resources/index.js';
import { ALLOCATOR_SERVICE, EndpointSlice, SERVICE_NAME_LABEL } from './endpoints.js';

const MANAGED_BY = 'endpointslice.kubernetes.io/managed-by';
const SERVICES = [CONTROLLER_NAME, ALLOCATOR_SERVICE];
const Endpoints: Kind = { apiVersion: 'v1', kind: 'Endpoints', plural: 'endpoints', namespaced: true };

interface Masters {
  readonly masters?: number;
  readonly kubernetes?: string;
}

export const hasStandbys = ({ masters = 1 }: Masters): boolean => masters > 1;

/**
 * The API server of 1.33 finds a webhook or an aggregated API only in v1 Endpoints, which Kubernetes keeps up only for a
 * Service with a selector. There a lost master's controller stays listed until its Node is seen to be gone.
 */
const needsSelectors = ({ kubernetes = '' }: Masters): boolean => kubernetes.startsWith('v1.33.');

/** The pods use their master's ports, so a new one can only start where an old one has stopped. */
function replicated({ spec, ...deployment }: Deployment, replicas: number | undefined): Deployment {
  const apart = { labelSelector: spec.selector, topologyKey: 'kubernetes.io/hostname' };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
  const strategy = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };
  const template = { ...spec.template, spec: { ...spec.template.spec, affinity } };
  return { ...deployment, spec: { ...spec, replicas, strategy, template } };
}

/** The Service loses its selector, and gets a slice whose endpoints the leader writes. */
function listedByLeader({ spec: { selector, ...spec }, ...service }: Service): [Service, EndpointSlice] {
  const { name, namespace } = service.metadata;
  const slice = {
    apiVersion: EndpointSlice.apiVersion,
    kind: EndpointSlice.kind,
    metadata: { name, namespace, labels: { [SERVICE_NAME_LABEL]: name, [MANAGED_BY]: CONTROLLER_NAME } },
    addressType: 'IPv4',
    ports: spec.ports?.map(({ port, targetPort = port, ...rest }) => ({ ...rest, port: Number(targetPort) })),
  };
  return [{ ...service, spec }, slice];
}

export function onEachMaster(settings: Masters, objects: readonly KubeObject[]): KubeObject[] {
  return objects.flatMap((object): KubeObject[] => {
    if (!hasStandbys(settings)) return [object];
    if (object.kind === Deployment.kind) return [replicated(object as Deployment, settings.masters)];
    if (object.kind !== Service.kind || !SERVICES.includes(object.metadata.name)) return [object];
    const [service, slice] = listedByLeader(object as Service);
    return [needsSelectors(settings) ? object : service, slice];
  });
}

/**
 * A Deployment that changes its size and its template at once first grows with the old template, whose pods know nothing
 * of standbys. So a change in the number of masters makes a new one.
 */
export async function deleteIfStrategyDiffers(api: KubeApi, wanted: KubeObject, signal?: AbortSignal): Promise<void> {
  const strategy = wanted.kind === Deployment.kind && (wanted as Deployment).spec.strategy?.type;
  if (!strategy) return;
  const stored = await ifPresent(api.get(Deployment, wanted.metadata, { signal }));
  if (!stored || stored.spec.strategy?.type === strategy) return;
  await ifPresent(api.delete(Deployment, stored.metadata, { propagationPolicy: 'Background', signal }));
}

export interface Stray {
  readonly kind: Kind;
  readonly ref: Ref;
}

/** Endpoints that nobody keeps up any more. Kubernetes leaves its own behind when a Service loses its selector. */
export async function strayEndpoints(api: KubeApi, settings: Masters): Promise<Stray[]> {
  if (hasStandbys(settings) && needsSelectors(settings)) return [];
  const namespace = SYSTEM_NAMESPACE;
  const writer = `${MANAGED_BY}${hasStandbys(settings) ? '!=' : '='}${CONTROLLER_NAME}`;
  const labelSelector = `${SERVICE_NAME_LABEL} in (${SERVICES.join()}),${writer}`;
  const [slices, endpoints] = await Promise.all([
    api.list(EndpointSlice, { namespace, labelSelector }),
    hasStandbys(settings) ? api.list(Endpoints, { namespace }) : { items: [] },
  ]);
  return [
    // These go first, or Kubernetes would copy them into new slices.
    ...endpoints.items
      .filter(({ metadata }) => SERVICES.includes(metadata.name))
      .map(({ metadata }) => ({ kind: Endpoints, ref: metadata })),
    ...slices.items
      // A plain process's slice has the name of ours, and is taken over.
      .filter(({ metadata }) => !hasStandbys(settings) || !SERVICES.includes(metadata.name))
      .map(({ metadata }) => ({ kind: EndpointSlice, ref: metadata })),
  ];
}
