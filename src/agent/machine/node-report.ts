// What an agent keeps true on its Node. Each function gives a merge patch, or nothing if the Node already says so.
import { AGENT_ANNOTATIONS } from '../../resources/agent.js';
import type { Node } from '../../resources/core/index.js';
import { isCordoned } from '../../resources/index.js';
import type { MachineFacts } from './metadata.js';

export function addressPatch({ metadata, status }: Node, { publicAddress }: MachineFacts): object | undefined {
  const { addresses = [] } = status ?? {};
  const external = addresses.filter(({ type }) => type === 'ExternalIP');
  if (!publicAddress || (external.length === 1 && external[0]?.address === publicAddress)) return undefined;
  // A public host name is made from the address, so it is as stale as that.
  const others = addresses.filter(({ type }) => type !== 'ExternalIP' && type !== 'ExternalDNS');
  return {
    metadata: { resourceVersion: metadata.resourceVersion },
    status: { addresses: [...others, { type: 'ExternalIP', address: publicAddress }] },
  };
}

export function spotPatch(node: Node, { interruptionAt }: MachineFacts): object | undefined {
  const noted = node.metadata.annotations?.[AGENT_ANNOTATIONS.spotInterruption];
  if (!interruptionAt || (noted === interruptionAt && isCordoned(node))) return undefined;
  return {
    metadata: { annotations: { [AGENT_ANNOTATIONS.spotInterruption]: interruptionAt } },
    spec: { unschedulable: true },
  };
}

export function servingPatch({ metadata }: Node, bundle: string): object | undefined {
  if (metadata.annotations?.[AGENT_ANNOTATIONS.serving] === bundle) return undefined;
  return { metadata: { annotations: { [AGENT_ANNOTATIONS.serving]: bundle } } };
}
