import { createServer as createHttpServer } from 'node:http';
import { createSecureServer } from 'node:http2';
import type { Identity } from '../base/certificates.js';
import { messageOf } from '../base/errors.js';
import { CONTROLLER } from '../install/readiness.js';
import { whileLeader } from '../kube/index.js';
import { CONTROLLER_NAME } from '../resources/index.js';
import {
  type ControllerContext,
  type ControllerDependencies,
  createContext,
  type Handler,
  type Part,
} from './context.js';
import { PARTS } from './parts.js';
import { ServingCertificate } from './serving/certificate.js';
import { disconnector, listen, reply, router } from './serving/http.js';
import { registrationPart } from './serving/registration.js';
import { Peers } from './standby/index.js';
import { runTogether, serveTerm, type Task } from './term.js';

// A client's certificate is asked for and not checked here: a route that cares checks it.
// With HTTP/2, a rush of allocations shares one connection where each would need a handshake. Webhooks use HTTP/1.1.
const TLS_OPTIONS = { requestCert: true, rejectUnauthorized: false, allowHTTP1: true, noDelay: true, keepAlive: true };

export interface RunOptions extends ControllerDependencies {
  /** Its name in the lease. */
  readonly identity: string;
  /** Where it listens: every address, if absent. A port of 0 is any free one. */
  readonly address?: string;
  /** Its master's private address, at which the API servers and the other controllers reach it. */
  readonly nodeAddress?: string;
  readonly tlsPort: number;
  readonly httpPort: number;
  /** Run as each term begins, where no Service of the cluster's own leads to this process. */
  readonly announce?: (tlsPort: number, signal: AbortSignal) => Promise<void>;
  readonly signal: AbortSignal;
}

function healthRoutes(context: ControllerContext, isReady: () => boolean): Record<string, Handler> {
  const { metrics, settings, servers } = context;
  // One that has led still holds what it saw then, which would be counted beside the leader's figures.
  const figures = async (): Promise<string> => (settings.hasStandbys && !servers.hasSynced ? '' : metrics.metrics());
  return {
    '/healthz': (_, response) => reply(response, 200, 'ok\n'),
    '/readyz': (_, response) => (isReady() ? reply(response, 200, 'ok\n') : reply(response, 503, 'not leading\n')),
    '/metrics': async (_, response) => reply(response, 200, await figures(), metrics.contentType),
  };
}

/** Serves, and reconciles whenever it holds the lease, until the signal aborts. */
export async function runController(options: RunOptions): Promise<void> {
  const { identity, address, nodeAddress, tlsPort, httpPort, announce, signal, ...dependencies } = options;
  const { api, clock, log, settings } = dependencies;
  const context = createContext(dependencies);
  const peers = settings.hasStandbys && nodeAddress ? new Peers(context, { identity, nodeAddress }) : undefined;
  const parts = PARTS.map((makePart) => makePart(context, peers));
  const routes = Object.fromEntries([...parts, peers].flatMap((part) => Object.entries(part?.routes ?? {})));
  const certificate = peers?.certificates ?? (await ServingCertificate.create(clock));
  const firstIdentity = certificate instanceof ServingCertificate ? await certificate.issue() : {};
  const tls = createSecureServer({ ...TLS_OPTIONS, ...firstIdentity }, router(routes, log));
  const http = createHttpServer();
  const disconnects = [tls, http].map(disconnector);
  try {
    const port = await listen(tls, tlsPort, address);
    const registration = registrationPart(context, { port, caBundle: () => certificate.caBundle });
    const isReady = (): boolean => registration.isDone() || (peers?.isStandingBy ?? false);
    http.on('request', router(healthRoutes(context, isReady), log));
    log.info({ identity, tlsPort: port, httpPort: await listen(http, httpPort, address) }, 'Listening');

    const announcement: Part = { lead: async (term) => announce?.(port, term) };
    const onError = (error: unknown): void => log.warn({ lease: CONTROLLER_NAME }, messageOf(error));
    const lease = { ...CONTROLLER, api, clock, identity, address: nodeAddress && `${nodeAddress}:${port}`, onError };
    const lead = (term: AbortSignal): Promise<void> => {
      log.info('Leading');
      return serveTerm(context, [...parts, registration, announcement], term);
    };
    const useCertificate = (renewed: Identity): void => {
      tls.setSecureContext(renewed);
      registration.recheck();
    };
    const services: Task[] = [
      (running) => certificate.keepRenewing(useCertificate, running),
      ...parts.map((part) => (running: AbortSignal) => part.serve?.(running)),
    ];
    await (peers
      ? peers.run({ lease, lead, services }, signal)
      : runTogether([(running) => whileLeader({ ...lease, signal: running }, lead), ...services], signal));
  } finally {
    for (const server of [tls, http]) server.close();
    for (const disconnect of disconnects) disconnect();
  }
}
