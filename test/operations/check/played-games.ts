// Plays the check's games for an API server that has no machines. Each node's address is one of loopback.
import { createSocket } from 'node:dgram';
import { createServer } from 'node:net';
import { ifPresent, type KubeApi } from '../../../src/kube/index.js';
import { ORDERS, type Orders, REPORT } from '../../../src/operations/check/objects.js';
import { GameServer, hasEnded, isCheckGame } from '../../../src/resources/index.js';
import { running, type StandIns } from '../../support/stand-ins.js';

export const IMAGE = 'node-image';

export class PlayedGames {
  /** The nodes whose games hold their report back, until they are taken out and `resume` is called. */
  readonly held = new Set<string>();
  private readonly listening = new Map<string, () => void>();

  constructor(
    private readonly api: KubeApi,
    private readonly standIns: StandIns,
  ) {
    standIns.images.set(IMAGE, {
      status: (pod) => ({ ...running(pod), conditions: [{ type: 'Ready', status: 'True' }] }),
    });
    standIns.servers.onChange((before, after) => {
      if (after && !hasEnded(after)) void this.play(after);
      else if (before) this.stop(before);
    });
  }

  resume() {
    this.held.clear();
    for (const server of this.standIns.servers.values()) if (!hasEnded(server)) void this.play(server);
  }

  private stop({ metadata: { name } }: GameServer) {
    this.listening.get(name)?.();
    this.listening.delete(name);
  }

  private async play(server: GameServer) {
    if (!isCheckGame(server)) return;
    const { metadata, status } = server;
    const { name, annotations = {} } = metadata;
    const port = status.ports?.[0]?.port;
    if (port && !this.listening.has(name)) {
      const udp = createSocket('udp4').on('message', (_, from) => udp.send(`I am ${name}`, from.port, from.address));
      const tcp = createServer((socket) => socket.on('error', () => undefined).end(`I am ${name}`));
      udp.bind(port, status.address);
      tcp.listen(port, status.address);
      this.listening.set(name, () => [udp, tcp].forEach((socket) => socket.close()));
    }
    const patch = (merge: object) => ifPresent(this.api.patch(GameServer, metadata, { merge }));
    if (status.state === 'Allocated') await patch({ status: { state: 'Shutdown' } });
    if (!annotations[ORDERS] || annotations[REPORT] || this.held.has(status.nodeName!)) return;
    const peers = (JSON.parse(annotations[ORDERS]) as Orders).peers.map(({ node }) => ({ node, udp: 'ok', tcp: 'ok' }));
    await patch({
      metadata: { annotations: { [REPORT]: JSON.stringify({ peers, dns: { cluster: 'ok', outside: 'ok' } }) } },
    });
  }
}
