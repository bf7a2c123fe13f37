// What the kernel and the API server count, so that no figure rests on a controller's own word.
import { readFileSync } from 'node:fs';
import { KubeClient, type RawRequest } from '../../../src/kube/index.js';

const TICKS_A_SECOND = 100;
const WRITE_VERBS = ['POST', 'PUT', 'PATCH', 'APPLY', 'DELETE', 'DELETECOLLECTION'];

export function cpuSecondsOf(pid: number | undefined): number {
  const fieldsAfterName = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
  const [user, system] = fieldsAfterName.slice(11, 13);
  return (Number(user) + Number(system)) / TICKS_A_SECOND;
}

export function residentMibOf(pid: number | undefined): number {
  return Number(/^VmRSS:\s*(\d+) kB/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

/** The write requests that the API server has answered, refused ones included, by verb, resource and status. */
export async function writesAnswered(api: KubeClient): Promise<Map<string, number>> {
  const writes = new Map<string, number>();
  const metrics = await api.text({ path: '/metrics' });
  for (const [, labels = '', count] of metrics.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)) {
    const label = (name: string): string => new RegExp(`\\b${name}="([^"]*)"`).exec(labels)?.[1] ?? '';
    if (!WRITE_VERBS.includes(label('verb'))) continue;
    const resource = [label('resource'), label('subresource')].filter(Boolean).join('/');
    const key = `${label('verb')} ${resource} ${label('code')}`;
    writes.set(key, (writes.get(key) ?? 0) + Number(count));
  }
  return writes;
}

/** What has grown, and by how much. */
export function growth(before: ReadonlyMap<string, number>, after: ReadonlyMap<string, number>): Map<string, number> {
  const changes = Array.from(after, ([key, count]) => [key, count - (before.get(key) ?? 0)] as const);
  return new Map(changes.filter(([, count]) => count > 0));
}

/** The benchmark's own client, whose writes are not the controller's. */
export class CountingClient extends KubeClient {
  writes = 0;

  override text(raw: RawRequest): Promise<string> {
    if (raw.method && raw.method !== 'GET') this.writes++;
    return super.text(raw);
  }
}
