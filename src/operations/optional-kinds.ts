import type { Kind, KubeObject } from '../base/kube-object.js';
import { type CallOptions, isForbidden, isNotFound, type KubeApi, type Query } from '../kube/index.js';

/** For work that goes on without them: an earlier release lacks the kind, and a role may not cover it. */
export async function listIfReadable<T extends KubeObject>(
  api: KubeApi,
  kind: Kind<T>,
  query: Query & CallOptions,
): Promise<T[]> {
  try {
    return (await api.list(kind, query)).items;
  } catch (error) {
    if (isNotFound(error) || isForbidden(error)) return [];
    throw error;
  }
}
