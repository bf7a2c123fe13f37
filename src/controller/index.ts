import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { hostname } from 'node:os';
import { systemClock } from '../base/clock.js';
import { UsageError } from '../base/errors.js';
import { DEFAULTS } from '../config/defaults.js';
import { checkInstalled, installForProcess, portSettingsOf } from '../install/index.js';
import { KubeClient, readKubeconfig } from '../kube/index.js';
import { CONTROLLER_NAME } from '../resources/index.js';
import { createLog, runController } from './run.js';

export interface ControllerProcessOptions {
  readonly kubeconfig: string;
  /** Installs the resources first, and points the API server at this process. */
  readonly install?: boolean;
  readonly portRange?: string;
  readonly portRanges?: Readonly<Record<string, string>>;
  readonly reservedPorts?: readonly string[];
  /** Where the API server can reach this process: by default, the address from which this process reaches it. */
  readonly address?: string;
  /** These two are any free port by default. */
  readonly tlsPort?: number;
  readonly httpPort?: number;
  /** The allocator service is off without it. */
  readonly allocatorPort?: number;
  readonly logLevel?: string;
  readonly signal: AbortSignal;
}

/** Connecting a UDP socket picks the route and sends nothing. */
async function addressTowards(server: string): Promise<string> {
  const { hostname: host, port } = new URL(server);
  const socket = createSocket('udp4');
  try {
    socket.connect(Number(port || 443), host);
    await once(socket, 'connect');
    return socket.address().address;
  } catch (cause) {
    throw new UsageError(`Cannot tell at which IPv4 address ${host} can reach this machine.`, {
      cause,
      remedy: 'Give it with --address.',
    });
  } finally {
    socket.close();
  }
}

/** Runs the controller as a plain process against any API server, until the signal aborts. */
export async function runControllerProcess(options: ControllerProcessOptions): Promise<void> {
  const { portRange = DEFAULTS.portRange, portRanges = {}, reservedPorts = [], allocatorPort, signal } = options;
  const { tlsPort = 0, httpPort = 0 } = options;
  const clock = systemClock;
  const api = new KubeClient(readKubeconfig(options.kubeconfig), { userAgent: CONTROLLER_NAME });
  try {
    const address = options.address ?? (await addressTowards(api.connection.server));
    await (options.install ? installForProcess(api, address, { clock, signal }) : checkInstalled(api));
    await runController({
      api,
      clock,
      random: Math.random,
      log: createLog(options.logLevel),
      settings: { ...portSettingsOf({ portRange, portRanges, reservedPorts }), allocatorPort },
      identity: `${hostname()}-${process.pid}`,
      address,
      tlsPort,
      httpPort,
      signal,
    });
  } finally {
    api.close();
  }
}
