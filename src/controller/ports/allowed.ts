import { formatPortRange, parsePortRange, type PortRange } from '../../base/port-range.js';
import type { ControllerSettings } from '../../install/controller-settings.js';
import { devAddressOf, type GameServer, type GameServerPort, isChosenPort } from '../../resources/index.js';
import type { Cause } from '../servers/pod-state.js';
import { usesHostPort } from './slots.js';

/** Why the settings would no longer give a server one of the numbers that it has, if they would not. */
export type PortFaultOf = (server: GameServer) => Cause | undefined;

/** A Static port need be in no range, so only `reservedPorts` can rule it out. */
export function portFaults({ portRanges, reservedPorts }: ControllerSettings): PortFaultOf {
  const ranges = new Map(Object.entries(portRanges).map(([name, text]) => [name, parsePortRange(text)]));
  const reserved = reservedPorts.map(parsePortRange);

  function faultOf(entry: GameServerPort, hostPort: number | undefined): string | undefined {
    if (hostPort === undefined || !usesHostPort(entry)) return undefined;
    const holdsIt = ({ min, max }: PortRange): boolean => min <= hostPort && hostPort <= max;
    if (reserved.some(holdsIt)) return `Port ${hostPort} is now reserved.`;
    if (!isChosenPort(entry)) return undefined;
    const range = ranges.get(entry.range);
    if (!range) return `Port ${hostPort} is from the range ${entry.range}, which the cluster no longer has.`;
    if (holdsIt(range)) return undefined;
    return `Port ${hostPort} is no longer in the range ${entry.range}, which is ${formatPortRange(range)}.`;
  }

  return (server) => {
    if (devAddressOf(server)) return undefined;
    // Under an earlier release, a file could wipe the number from the spec.
    const faults = server.spec.ports?.map((entry, n) =>
      faultOf(entry, entry.hostPort ?? server.status.ports?.[n]?.port),
    );
    const message = faults?.find(Boolean);
    return message ? { reason: 'PortNotAllowed', message } : undefined;
  };
}
