// Plain objects for tests of pure decisions.
import type { KubeObject } from '../../src/base/kube-object.js';
import { type Headcount, STAGES } from '../../src/controller/census.js';
import { keyOf } from '../../src/kube/index.js';
import { Store } from '../../src/kube/store.js';
import type { Node } from '../../src/resources/core/index.js';
import { type GameServer, gameServerResource, type GameServerStatus } from '../../src/resources/index.js';

const OWNED_BY_SET = [
  { apiVersion: 'agones.dev/v1', kind: 'GameServerSet', name: 'set', uid: 'set', controller: true },
];
export const POD_TEMPLATE = { spec: { containers: [{ name: 'game', image: 'game' }] } };

export const headcount = (some: Partial<Headcount> = {}) =>
  Object.fromEntries(STAGES.map((stage) => [stage, some[stage] ?? 0])) as Headcount;

/** A server of the set `set`, with one Dynamic port. */
export function aServer(name: string, status: GameServerStatus, metadata: object = {}, spec: object = {}): GameServer {
  const parsed = gameServerResource.parse({
    metadata: { name, namespace: 'default', uid: name, ownerReferences: OWNED_BY_SET },
    spec: { ports: [{ name: 'default', containerPort: 7654 }], template: POD_TEMPLATE, ...spec },
  });
  return { ...parsed, metadata: { ...parsed.metadata, ...metadata }, status: { ...parsed.status, ...status } };
}

export function aNode(
  name: string,
  { labels, ...spec }: Node['spec'] & { labels?: Record<string, string> } = {},
): Node {
  const addresses = [{ type: 'ExternalIP', address: '198.18.0.1' }];
  return { metadata: { name, labels }, spec, status: { addresses, conditions: [{ type: 'Ready', status: 'True' }] } };
}

/** A cache that the test fills by hand. */
export class HandFedStore<T extends KubeObject> extends Store<T> {
  private version = 0;

  constructor() {
    super((error) => {
      throw error;
    });
  }

  put(object: T) {
    const metadata = { ...object.metadata, resourceVersion: `${++this.version}` };
    this.show([[keyOf(metadata), { ...object, metadata }]]);
  }
}
