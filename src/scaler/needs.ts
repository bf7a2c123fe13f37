// What a pod or a game server takes of its node, as amounts that add up. Nothing here does I/O.
import { parsePortRange, type PortRange } from '../base/port-range.js';
import type { ClusterSettings } from '../config/index.js';
import { portSettingsOf } from '../install/controller-settings.js';
import { portsHeldBy } from '../reports/ports.js';
import { add, type Amounts, requestsOfPod } from '../resources/amounts.js';
import { matchesSelector, type Pod, type PodSpec } from '../resources/core/index.js';
import { DEFAULT_PORT_RANGE, isChosenPort, LABELS, type WrittenGameServerSpec } from '../resources/index.js';

/** A node has one of each such resource: a port's number, or the place of a pod that will have no twin beside it. */
const EXCLUSIVE = 'the ';
export const isExclusive = (resource: string): boolean => resource.startsWith(EXCLUSIVE);

function antiAffinityOf({ affinity }: PodSpec, labels: Record<string, string> | undefined): [string, number][] {
  return (affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []).flatMap(
    ({ topologyKey, labelSelector }): [string, number][] =>
      topologyKey === 'kubernetes.io/hostname' && labelSelector && matchesSelector(labelSelector, labels)
        ? [[`${EXCLUSIVE}place of ${JSON.stringify([labelSelector.matchLabels, labelSelector.matchExpressions])}`, 1]]
        : [],
  );
}

const PROTOCOLS = ['TCP', 'UDP'];
const inRange = (name: string, protocol: string): string => `${protocol} ports in the range ${name}`;
const holds = ({ min, max }: PortRange, port: number): boolean => min <= port && port <= max;

/** Works out needs under one cluster's port ranges. */
export class Needs {
  /** What every node has. */
  readonly ports: Amounts = new Map();
  private readonly ranges: [name: string, range: PortRange][];
  private readonly reserved: PortRange[];
  private readonly known = new WeakMap<Pod, Amounts>();

  constructor(settings: ClusterSettings) {
    const { portRanges, reservedPorts } = portSettingsOf(settings);
    this.ranges = Object.entries(portRanges).map(([name, text]) => [name, parsePortRange(text)]);
    this.reserved = reservedPorts.map(parsePortRange);
    for (const [name, { min, max }] of this.ranges) {
      const numbers = Array.from({ length: max - min + 1 }, (_, n) => min + n).filter((port) => !this.isReserved(port));
      for (const protocol of PROTOCOLS) this.ports.set(inRange(name, protocol), numbers.length);
    }
  }

  ofPod(pod: Pod): Amounts {
    const needs = this.known.get(pod) ?? this.ofTemplate(pod);
    this.known.set(pod, needs);
    return needs;
  }

  ofServer({ template, ports = [] }: WrittenGameServerSpec): Amounts {
    const labels = { ...template.metadata?.labels, [LABELS.role]: 'gameserver' };
    const needs = this.ofTemplate({ metadata: { name: '', labels }, spec: template.spec });
    for (const { portPolicy = 'Dynamic', protocol = 'UDP', range, hostPort = 0 } of ports) {
      for (const one of PROTOCOLS.filter((name) => protocol.includes(name))) {
        if (isChosenPort({ portPolicy })) add(needs, [[inRange(range || DEFAULT_PORT_RANGE, one), 1]]);
        else if (portPolicy !== 'Static') continue;
        // No node has this resource.
        else if (this.isReserved(hostPort)) needs.set(`reserved port ${hostPort}`, 1);
        else add(needs, this.ofPort(hostPort, one));
      }
    }
    return needs;
  }

  /** Admission can make a pod larger than its template, as with a LimitRange or an injected sidecar. */
  raise(needs: Amounts, pod: Pod): void {
    for (const [resource, amount] of this.ofPod(pod)) {
      if (amount > (needs.get(resource) ?? 0) && !isExclusive(resource) && !this.ports.has(resource))
        needs.set(resource, amount);
    }
  }

  private ofTemplate(pod: Pod): Amounts {
    const ports = portsHeldBy(pod).flatMap(({ hostPort, protocol }) => this.ofPort(hostPort, protocol));
    return add(requestsOfPod(pod.spec), [...ports, ...antiAffinityOf(pod.spec, pod.metadata.labels)]);
  }

  private ofPort(port: number, protocol: string): [string, number][] {
    const ranges = this.isReserved(port) ? [] : this.ranges.filter(([, range]) => holds(range, port));
    const resources = [`${EXCLUSIVE}${protocol} port ${port}`, ...ranges.map(([name]) => inRange(name, protocol))];
    return resources.map((resource) => [resource, 1]);
  }

  private isReserved(port: number): boolean {
    return this.reserved.some((range) => holds(range, port));
  }
}
