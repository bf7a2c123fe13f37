import type { KubeObject } from '../base/kube-object.js';
import { KubeApiError, type WriteOptions } from '../kube/index.js';
import {
  CONTROLLER_NAME,
  FINALIZER,
  GameServer,
  type GameServerStatus,
  isReplaceable,
  isStarting,
} from '../resources/index.js';
import type { ControllerContext } from './context.js';

/** Admission knows our writes by their field manager, and leaves them out. */
export const OWN_WRITE: WriteOptions = { fieldManager: CONTROLLER_NAME };
/** A server's fields come from our own schema, so the API server need not search them for unknown ones. */
export const SERVER_WRITE: WriteOptions = { ...OWN_WRITE, fieldValidation: 'Ignore' };

// Agones once used the bare name.
const OUR_FINALIZERS = [FINALIZER, 'agones.dev'];
// Clears the record of who set which field, which the API server then stops keeping. That record is a large part of
// each write's cost, and serves only server-side apply, which is not how a set's servers are made.
const UNTRACKED = { managedFields: [{}] };
const REFUSALS = [400, 403, 422];

/** The API server will say the same again, until a person changes something. */
export const isRefusal = (error: unknown): error is KubeApiError =>
  error instanceof KubeApiError && REFUSALS.includes(error.code);

export const withoutOurFinalizers = ({ metadata: { finalizers = [] } }: GameServer): string[] =>
  finalizers.filter((name) => !OUR_FINALIZERS.includes(name));

/** A merge patch: null removes a field. */
export interface ServerChange {
  readonly metadata?: Pick<KubeObject['metadata'], 'labels' | 'annotations' | 'finalizers'>;
  readonly spec?: Partial<GameServer['spec']>;
  readonly status?: { readonly [Field in keyof GameServerStatus]?: GameServerStatus[Field] | null };
}

/** Changes a server only if it is still as we saw it, so that it loses to an allocation made meanwhile. */
export function changeServer(
  { api, servers }: Pick<ControllerContext, 'api' | 'servers'>,
  seen: GameServer,
  change: ServerChange,
): Promise<GameServer> {
  const { resourceVersion } = seen.metadata;
  const merge = {
    ...change,
    metadata: { ...change.metadata, resourceVersion, ...(isReplaceable(seen) && isStarting(seen) && UNTRACKED) },
  };
  return servers.track(() => api.patch(GameServer, seen.metadata, { merge }, SERVER_WRITE));
}
