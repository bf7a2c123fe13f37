import type { KubeApi } from '../../../src/kube/index.js';
import { GameServerAllocation } from '../../../src/resources/index.js';

export type Spec = GameServerAllocation['spec'];

export async function allocate(api: KubeApi, namespace: string, spec: Spec = {}, requestId?: string) {
  const annotations = requestId ? { 'kube-up.dev/request-id': requestId } : undefined;
  return (await api.create(GameServerAllocation, { metadata: { namespace, annotations }, spec })).status!;
}

/** Runs `work` as many times as asked, from so many clients at once. */
export async function race<T>(clients: number, times: number, work: (n: number) => Promise<T>) {
  const results: T[] = [];
  let next = 0;
  const client = async () => {
    while (next < times) results.push(await work(next++));
  };
  await Promise.all(Array.from({ length: clients }, client));
  return results;
}
