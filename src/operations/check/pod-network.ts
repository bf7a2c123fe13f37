// A try between two pods needs both nodes, so its failure alone blames neither. Nothing here does I/O.
import type { GameReport } from './objects.js';
import type { Tried } from './observation.js';

export const PROTOCOLS = ['udp', 'tcp'] as const;

type Try = GameReport['peers'][number] & { readonly from: string };

export interface PodNetwork {
  /** Those that took part in a try. */
  readonly nodes: readonly string[];
  /** Those whose every try failed. */
  readonly cutOff: readonly string[];
  /** The pairs that failed, though each of the two reaches another node. */
  readonly apart: readonly (readonly [from: string, to: string])[];
  readonly failures: readonly Try[];
}

export function podNetworkOf(tried: readonly Tried[], master: string | undefined): PodNetwork {
  // A peer that died or left meanwhile says nothing about the network.
  const lasting = new Set([master, ...tried.map(({ node }) => node)]);
  const tries = tried.flatMap(({ node: from, peers }) =>
    peers.filter(({ node }) => lasting.has(node)).map((peer) => ({ ...peer, from })),
  );
  const works = (one: Try): boolean => PROTOCOLS.every((protocol) => one[protocol] === 'ok');
  const endsOf = ({ from, node }: Try): [string, string] => [from, node];
  const nodes = [...new Set(tries.flatMap(endsOf))];
  const connected = new Set(tries.filter(works).flatMap(endsOf));
  const failures = tries.filter((one) => !works(one));
  return {
    nodes,
    failures,
    cutOff: nodes.filter((node) => !connected.has(node)),
    apart: failures.map(endsOf).filter((ends) => ends.every((node) => connected.has(node))),
  };
}
