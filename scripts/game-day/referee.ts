import type { View } from '../../src/kube/index.js';
import { type GameServer, hasEnded, isMatch } from '../../src/resources/index.js';
import { ticketOf } from './fleet.js';
import { sharedPorts } from './verdict.js';

/** Follows every change to a server, for what no player can see. */
export class Referee {
  readonly faults = new Set<string>();
  /** The name of every server that it has seen. */
  readonly servers = new Set<string>();
  private readonly serverByTicket = new Map<string, string>();
  private readonly endingByTicket = new Map<string, string>();

  constructor(
    servers: View<GameServer>,
    /** A restored cluster shows such a node's servers as they were in the backup, and then drops them. */
    private readonly isFenced: (node: string | undefined) => boolean,
  ) {
    servers.onChange((before, after) => {
      if (after) this.servers.add(after.metadata.name);
      this.follow(before, after);
      // A new list comes as many changes in a row, and only their sum is a state that the cluster was in.
      setImmediate(() => sharedPorts(servers.values()).forEach((fault) => this.faults.add(fault)));
    });
  }

  /** How the server that was allocated for this ticket stopped being so, if it has. */
  endingOf(ticket: string): string | undefined {
    return this.endingByTicket.get(ticket);
  }

  private follow(before: GameServer | undefined, after: GameServer | undefined): void {
    const server = after ?? before;
    const ticket = server && ticketOf(server);
    if (!server || !ticket) return;
    const { name } = server.metadata;
    const first = this.serverByTicket.get(ticket) ?? name;
    this.serverByTicket.set(ticket, first);
    if (first !== name) this.faults.add(`${ticket} was given both ${first} and ${name}`);
    if ((after && isMatch(after)) || this.endingByTicket.has(ticket) || this.isFenced(server.status.nodeName)) return;
    const { state, reason } = server.status;
    const what = state === 'Allocated' && (!after || hasEnded(after)) ? 'was deleted' : `went ${state}`;
    this.endingByTicket.set(ticket, `its server ${what}${reason ? ` (${reason})` : ''}`);
  }
}
