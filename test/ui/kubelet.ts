// Serves pods' logs to a real API server, as a kubelet does.
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { issueCertificate } from '../../src/base/certificates.js';
import { DAY } from '../../src/base/clock.js';
import { type ApiServer, HOST_ADDRESS } from '../support/api-server.js';

export type Kubelet = Awaited<ReturnType<typeof startKubelet>>;

export async function startKubelet({ authority }: ApiServer) {
  const logs = new Map<string, string>();
  const followers = new Map<ServerResponse, string>();
  const purpose = { now: Date.now(), lifetimeMs: DAY, commonName: 'kubelet', hosts: [HOST_ADDRESS] };
  const server = createServer(await issueCertificate(authority, { ...purpose, usage: 'server' }), (request, reply) => {
    const { pathname, searchParams } = new URL(request.url!, 'https://kubelet');
    const pod = pathname.split('/')[3]!;
    reply.writeHead(200).write(logs.get(pod) ?? '');
    if (searchParams.get('follow') !== 'true') return void reply.end();
    followers.set(reply, pod);
    reply.on('close', () => followers.delete(reply));
  });
  await once(server.listen(0, HOST_ADDRESS), 'listening');
  return {
    /** A Node's address that leads here. The API server prefers this type. */
    address: { type: 'Hostname', address: HOST_ADDRESS },
    daemonEndpoints: { kubeletEndpoint: { Port: (server.address() as AddressInfo).port } },
    /** The pods whose logs are being followed. */
    followed: () => [...followers.values()],
    print(pod: string, line: string, end = '\n') {
      logs.set(pod, `${logs.get(pod) ?? ''}${line}${end}`);
      for (const [reply, followed] of followers) if (followed === pod) reply.write(`${line}${end}`);
    },
    close: () => server.close().closeAllConnections(),
  };
}
