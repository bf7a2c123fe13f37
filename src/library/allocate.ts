import { KubeUpError, UsageError } from '../base/errors.js';
import { type AllocatedServer, allocateFromFleet, type FleetAllocationOptions } from '../install/allocation.js';
import type { Draft, KubeApi } from '../kube/index.js';
import { GameServerAllocation } from '../resources/index.js';
import { isAllocation, parseManifests } from './manifests/parse.js';
import { readInputs } from './manifests/read.js';
import { findFleet } from './servers.js';

type Options = Omit<FleetAllocationOptions, 'fleet' | 'namespace'> & { readonly namespace?: string };

export async function allocateByName(api: KubeApi, typed: string, options: Options): Promise<AllocatedServer> {
  const { metadata } = await findFleet(api, typed, { namespace: options.namespace, signal: options.signal });
  return allocateFromFleet(api, { ...options, fleet: metadata.name, namespace: metadata.namespace ?? 'default' });
}

export async function readAllocation(path: string): Promise<Draft<GameServerAllocation>> {
  const [manifest, ...others] = parseManifests(await readInputs([path]));
  if (manifest && isAllocation(manifest.object) && others.length === 0) {
    return manifest.object as Draft<GameServerAllocation>;
  }
  throw new UsageError(`${path} must hold one GameServerAllocation, and nothing else.`);
}

export async function sendAllocation(
  api: KubeApi,
  request: Draft<GameServerAllocation>,
  options: Pick<Options, 'namespace' | 'signal'>,
): Promise<AllocatedServer> {
  const namespace = options.namespace ?? request.metadata.namespace ?? 'default';
  const placed = { ...request, metadata: { ...request.metadata, namespace } };
  const { status } = await api.create(GameServerAllocation, placed, { signal: options.signal });
  if (status?.state !== 'Allocated') {
    throw new KubeUpError(`No server was allocated: the request came back ${status?.state}.`, {
      remedy: 'Compare its selectors with `kube-up list servers`.',
    });
  }
  const { gameServerName, address = '', nodeName = '', ports = [] } = status;
  return { gameServerName, namespace, address, nodeName, ports: ports.map(({ name = '', port }) => ({ name, port })) };
}
