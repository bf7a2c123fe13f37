// There is no overlay: the VPC carries pod addresses to the node that owns them.
import { type Aws, type Instance, isAlive, type Route, setRoute, turnOffSourceDestCheck } from '../aws/index.js';
import { cidrContains, cidrHasAddress, parseCidr, podCidrOf } from '../base/cidr.js';
import type { ClusterSettings } from '../config/index.js';

type Ranges = Pick<ClusterSettings, 'nodeCidr' | 'podCidr'>;

export function podRangeOf({ privateIp }: Instance, ranges: Ranges): string | undefined {
  return privateIp && cidrHasAddress(parseCidr(ranges.nodeCidr), privateIp) ? podCidrOf(privateIp, ranges) : undefined;
}

export function faultOfRoute(route: Route | undefined, { id }: Instance): string | undefined {
  if (!route) return 'is missing';
  if (route.blackhole) return 'is a blackhole';
  return route.instanceId === id ? undefined : `leads to ${route.instanceId ?? 'something else'}`;
}

export async function wire(
  aws: Aws,
  tableId: string,
  { instance, podCidr, route }: { instance: Instance; podCidr: string; route: Route | undefined },
): Promise<void> {
  if (instance.checksSourceDest) await turnOffSourceDestCheck(aws, instance.id);
  const table = { id: tableId, routes: route ? [route] : [] };
  if (faultOfRoute(route, instance)) await setRoute(aws, table, podCidr, { instanceId: instance.id });
}

/**
 * The pod routes of instances that are gone, which still use up the quota. An emulator shows no blackholes, so the
 * target's state counts too. A route outside the pod range, or to a live stranger, is the user's.
 */
export function deadRoutes(routes: readonly Route[], instances: readonly Instance[], ranges: Ranges): string[] {
  const inUse = new Set(instances.filter(isAlive).map((instance) => podRangeOf(instance, ranges)));
  const dead = new Set(instances.filter((instance) => !isAlive(instance)).map(({ id }) => id));
  return routes.flatMap(({ destination, blackhole, instanceId = '' }) => {
    if (!destination?.endsWith('/24') || inUse.has(destination)) return [];
    const isPodRange = cidrContains(parseCidr(ranges.podCidr), parseCidr(destination));
    return isPodRange && (blackhole || dead.has(instanceId)) ? [destination] : [];
  });
}
