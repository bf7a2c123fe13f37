import { randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { type Clock, systemClock } from '../../base/clock.js';
import { KubeUpError } from '../../base/errors.js';
import type { Datacenter, MachinesFront } from '../datacenter.js';
import type { Delays, FrontContext } from './context.js';
import { answerControl, CONTROL_PATH, type Controls } from './control.js';
import { DebianImages } from './debian-images.js';
import { type CallRecord, exchange } from './exchange.js';
import { Faults } from './faults.js';
import { Directory } from './iam/directory.js';
import { RoleSessions } from './iam/sessions.js';
import { Lifecycle, SPOT_NOTICE_MS } from './lifecycle.js';
import { networkSync } from './network.js';
import { isLive, Records } from './records.js';
import { rememberingReads } from './remembered-reads.js';
import { ec2Service, s3Service, ssmService } from './services.js';
import { upstreamAt } from './upstream.js';
import { isForS3, type Message } from './wire.js';
import { zoneOutages } from './zone-outages.js';

export { INSPECTOR_KEY } from './call.js';
export type { CallRecord } from './exchange.js';
export type { Fault } from './faults.js';

export interface FrontOptions extends Partial<Delays> {
  /** The URL of moto or LocalStack. */
  readonly emulator: string;
  /** Nobody else changes the emulator's records, so it need not be asked the same thing twice. */
  readonly soleCaller?: boolean;
  /** Without one, instances are records that pass through their states on the clock. */
  readonly datacenter?: Datacenter;
  readonly clock?: Clock;
  /** Begins every search with an empty page. */
  readonly emptyPages?: boolean;
  /** Told of each call when it has acted, before it is answered. */
  readonly onCall?: (call: CallRecord) => void;
  /** Told of the front's own failures, and of the datacenter's. */
  readonly onError?: (error: unknown) => void;
}

export interface Front extends Controls, MachinesFront {
  readonly endpoint: string;
  /** Stops serving. Machines are left as they are. */
  close(): Promise<void>;
}

// Reserved for benchmarks, so never a stranger's.
const PUBLIC_CIDR_WITHOUT_MACHINES = '198.18.0.0/15';
const LARGEST_REQUEST = 1024 * 1024;
// The front and the emulator both hold an object in memory.
const LARGEST_OBJECT = 1024 * LARGEST_REQUEST;

const plain = (status: number, body: string): Message => ({ status, contentType: 'text/plain', body });

/** Serves EC2, SSM, S3, IAM and STS on one loopback endpoint: the emulator's records, with real AWS's strictness. */
export async function startFront(options: FrontOptions): Promise<Front> {
  const { datacenter, clock = systemClock, emptyPages = false } = options;
  const { bootMs = 1000, haltMs = 1000, visibleAfterMs = 0, lingerMs = 0, onCall, onError = (): void => {} } = options;
  const direct = upstreamAt(options.emulator);
  const upstream = options.soleCaller
    ? { ...direct, ec2: rememberingReads(direct.ec2), ssm: rememberingReads(direct.ssm) }
    : direct;
  const context: FrontContext = {
    clock,
    datacenter,
    onError,
    delays: { bootMs, haltMs, visibleAfterMs, lingerMs },
    records: new Records(datacenter?.publicCidr ?? PUBLIC_CIDR_WITHOUT_MACHINES),
    images: new DebianImages(),
    faults: new Faults(clock),
    emulator: upstream.ec2,
    alone: pLimit(1),
  };
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const syncNetwork = networkSync(context);
  const lifecycle = new Lifecycle(context, syncNetwork, closing.signal);
  const parts = { context, lifecycle, syncNetwork, emptyPages };
  const roles = new RoleSessions(context, new Directory(context, upstream.send));
  const answerCall = exchange(
    context,
    {
      ...upstream,
      ec2: ec2Service(parts, roles.directory),
      ssm: ssmService(parts, upstream.ssm),
      s3: s3Service(parts, upstream.send, roles),
    },
    roles,
    onCall,
  );

  const controls: Controls = {
    ...zoneOutages(context, syncNetwork),
    inject: (fault) => context.faults.inject(fault),
    liftFaults: () => context.faults.liftAll(),
    publishImage: (image) => context.images.publish(image),
    withdrawImage: (imageId) => context.images.withdraw(imageId),
    interrupt(instanceId, noticeMs = SPOT_NOTICE_MS) {
      const instance = context.records.instances.get(instanceId);
      if (!instance || !isLive(instance)) throw new KubeUpError(`No instance ${instanceId} is running here.`);
      lifecycle.interrupt(instance, noticeMs);
    },
  };

  async function answer(request: IncomingMessage, from: { onlyRoles: boolean }): Promise<Message | undefined> {
    // A browser names the page that is calling. Pages can reach loopback, and must not launch machines.
    if (request.headers.origin !== undefined) return plain(403, 'Web pages may not call the front.');
    const largest = isForS3(request.headers) ? LARGEST_OBJECT : LARGEST_REQUEST;
    if (Number(request.headers['content-length']) > largest) return plain(413, 'The request is too large.');
    const body = await buffer(request);
    const { method = '', url: path = '', headers } = request;
    if (!path.startsWith(CONTROL_PATH)) return answerCall({ method, path, headers, body }, from);
    if (from.onlyRoles && path !== `${CONTROL_PATH}health`) return plain(403, 'Machines may not control the front.');
    return answerControl(controls, datacenter !== undefined, request, body);
  }

  const serverFor = (from: { onlyRoles: boolean }): Server => {
    const server = createServer((request, response) => {
      answer(request, from).then(
        (reply) => {
          if (!reply) return void response.destroy();
          const date = new Date(clock.now()).toUTCString();
          const headers = {
            ...reply.headers,
            'content-type': reply.contentType,
            date,
            'x-amzn-requestid': randomUUID(),
          };
          response.writeHead(reply.status, headers).end(reply.body);
        },
        () => response.destroy(),
      );
    });
    // Closing an idle connection races with its next request, which a client sees as a lost reply.
    server.keepAliveTimeout = 0;
    return server;
  };
  const [server, forMachines] = [serverFor({ onlyRoles: false }), serverFor({ onlyRoles: true })];
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    ...controls,
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    forMachines,
    credentialsOf: (instanceId) => roles.credentialsOf(instanceId),
    async close() {
      closing.abort();
      for (const open of [server, forMachines]) {
        const closed = new Promise((resolve) => open.close(resolve));
        open.closeAllConnections();
        await closed;
      }
      await context.alone(async () => {});
    },
  };
}
