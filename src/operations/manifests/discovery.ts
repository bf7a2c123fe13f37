import type { Kind } from '../../base/kube-object.js';
import { ifPresent, type KubeClient } from '../../kube/index.js';
import type { Manifest } from './parse.js';

interface ResourceList {
  readonly resources: readonly { name: string; kind: string; namespaced: boolean }[];
}

export async function servedKinds(client: KubeClient, apiVersion: string, signal?: AbortSignal): Promise<Kind[]> {
  const path = `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}`;
  const list = await ifPresent(client.request<ResourceList>({ path, signal }));
  return (list?.resources ?? [])
    .filter(({ name }) => !name.includes('/'))
    .map(({ name, kind, namespaced }) => ({ apiVersion, kind, plural: name, namespaced }));
}

export const kindFor = ({ object }: Manifest, kinds: readonly Kind[]): Kind | undefined =>
  kinds.find(({ apiVersion, kind }) => apiVersion === object.apiVersion && kind === object.kind);
