import { conditionOf, hasFinished, Node, Pod } from '../../../../src/resources/core/index.js';
import { GameServer } from '../../../../src/resources/index.js';
import { hostPortsOf } from '../players/kubernetes.js';
import { type Deed, isOver, ownerUidOf, type Referee } from './referee.js';

const claimedPortsOf = ({ spec }: GameServer) => spec.ports!.map(({ hostPort, protocol }) => `${hostPort}/${protocol}`);

const hasPorts = (server: GameServer | undefined) =>
  server !== undefined && !isOver(server) && !['PortAllocation', 'Creating'].includes(server.status.state!);

/** No port is handed out twice. */
export function watchPorts(referee: Referee) {
  const { api } = referee.world;
  const claims = new Map<string | undefined, Deed>();
  const podCreates = new Map<string | undefined, Deed>();
  let nodesEver = 0;
  api.onChange(Node, ({ before }) => (nodesEver += before ? 0 : 1));

  api.onChange(Pod, ({ before, after }) => {
    const pod = (after ?? before)!;
    if (!before) podCreates.set(pod.metadata.uid, referee.deed);
    // A pod that lacks more than a port holds its number only against its own set.
    const verdict = conditionOf(pod, 'PodScheduled')?.message;
    if (verdict && (!verdict.includes('free ports') || verdict.includes('Too many'))) claims.delete(ownerUidOf(pod));
    // The scheduler gives a dead pod's ports to the next, whether or not its server has heard.
    if (pod.spec.nodeName && (!after || hasFinished(pod))) claims.delete(ownerUidOf(pod));
    if (!after && referee.factsOf(ownerUidOf(pod)).isUp && api.find(Node, { name: pod.spec.nodeName ?? '' })) {
      referee.broken(`The ports of ${pod.metadata.name} were freed while its game still ran`);
    }
  });

  /** The scheduler would keep such servers apart, but one of them would never start. */
  function checkClaim(server: GameServer) {
    claims.set(server.metadata.uid, referee.deed);
    const known = api.all(GameServer).filter((other) => {
      const claim = claims.get(other.metadata.uid);
      return claim && hasPorts(other) && referee.isKnown(claim);
    });
    for (const port of claimedPortsOf(server)) {
      const holders = known
        .filter((other) => claimedPortsOf(other).includes(port))
        .map(({ metadata }) => metadata.name);
      if (holders.length <= nodesEver) continue;
      referee.broken(`A port was handed out twice: ${port} went to ${holders.join(', ')}, with ${nodesEver} nodes`);
    }
  }

  /** Players who are sent to a server reach its own pod. */
  function checkAnnouncement({ metadata, status }: GameServer) {
    const pod = api.find(Pod, metadata);
    if (!pod || ownerUidOf(pod) !== metadata.uid || !pod.spec.nodeName) return;
    // No player is sent there yet, and another leader may have replaced the pod that this one sees.
    if (status.state === 'Scheduled' && !referee.isKnown(podCreates.get(pod.metadata.uid)!)) return;
    const announced = `${status.nodeName} ${status.ports?.map(({ port }) => port).join()}`;
    const real = `${pod.spec.nodeName} ${hostPortsOf(pod)
      .map((port) => parseInt(port))
      .join()}`;
    if (announced !== real) referee.broken(`${metadata.name} is announced at ${announced}, and runs at ${real}`);
  }

  api.onChange(GameServer, ({ before, after }) => {
    if (!after || !hasPorts(after)) return;
    if (!hasPorts(before) && !referee.isEcho(after)) checkClaim(after);
    if (after.status.nodeName && after.status.state !== before?.status.state) checkAnnouncement(after);
  });
}
