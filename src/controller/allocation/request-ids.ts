// A server carries the ids of the requests that got it, so that a repeat finds it even after the controller restarts.
import { createHash } from 'node:crypto';
import { ANNOTATIONS, type GameServer, hasEnded } from '../../resources/index.js';

const IDS_KEPT = 100;

/** Short and of one alphabet, whatever the client sent. */
export const digestOf = (requestId: string): string =>
  createHash('sha256').update(requestId).digest('base64url').slice(0, 16);

/** They count only for the match that is running: a server that is Ready again starts afresh. */
export function servedRequests(server: GameServer): string[] {
  if (server.status.state !== 'Allocated' || hasEnded(server)) return [];
  return server.metadata.annotations?.[ANNOTATIONS.servedRequests]?.split(',').filter(Boolean) ?? [];
}

/** The annotation's value once this request is served too. */
export const withServed = (server: GameServer, digest: string | undefined): string =>
  [...servedRequests(server), ...(digest ? [digest] : [])].slice(-IDS_KEPT).join();
