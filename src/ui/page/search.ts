import { shortName } from '../../reports/names.js';
import type { EndedRow, FleetRow, NodeRow, Row, ServerRow } from '../protocol.js';

type Words = readonly (string | null | false)[];

// These must match whole, so that `fleet:arena` does not find `arena-eu`.
const EXACT = /^(is|fleet|node):./;

const fleetWord = ({ namespace, fleet }: Pick<ServerRow, 'namespace' | 'fleet'>): string | null =>
  fleet && `fleet:${shortName({ namespace, name: fleet })}`;

/** A row is replaced when it changes, so its text is worked out once. */
function searchOf<T extends Row>(wordsOf: (row: T) => Words): (rows: Iterable<T>, search: string) => T[] {
  const texts = new WeakMap<T, string>();
  const textOf = (row: T): string => {
    const text = texts.get(row) ?? ` ${wordsOf(row).filter(Boolean).join(' ')} `.toLowerCase();
    texts.set(row, text);
    return text;
  };
  return (rows, search) => {
    const terms = (search.toLowerCase().match(/\S+/g) ?? []).map((term) => (EXACT.test(term) ? ` ${term} ` : term));
    return [...rows].filter((row) => terms.every((term) => textOf(row).includes(term)));
  };
}

export const findServers = searchOf<ServerRow>((server) => [
  `${server.namespace}/${server.name}`,
  `is:${server.phase}`,
  server.state,
  fleetWord(server),
  server.node && `node:${server.node}`,
  ...server.ports.map(({ port }) => `${server.address ?? ''}:${port}`),
  ...server.labels,
]);

export const findNodes = searchOf<NodeRow>((node) => [
  `node:${node.key}`,
  `is:${node.role}`,
  node.badge.tone !== 'good' && `is:${node.badge.text.replaceAll(' ', '')}`,
  node.spot && 'is:spot',
  node.group,
  node.instanceType,
  node.zone,
  node.address,
]);

export const findFleets = searchOf<FleetRow>((fleet) => [
  `${fleet.namespace}/${fleet.name}`,
  `fleet:${fleet.key}`,
  fleet.state !== 'ready' && `is:${fleet.state}`,
]);

export const findEnded = searchOf<EndedRow>((server) => [
  `${server.namespace}/${server.name}`,
  'is:ended',
  `is:${server.outcome}`,
  server.reason,
  server.message,
  fleetWord(server),
  server.node && `node:${server.node}`,
]);
