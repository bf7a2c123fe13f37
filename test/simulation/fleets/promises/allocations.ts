import { GameServer } from '../../../../src/resources/index.js';
import { type Deed, isOver, type Referee } from './referee.js';

interface Ticket {
  readonly askedAt: number;
  readonly joins: boolean;
  /** Where it was stored. `match` changes when that match ends. */
  readonly seats: (Deed & { uid: string; match: number })[];
}

const ticketsOf = (server: GameServer | undefined) => server?.status.lists?.tickets?.values ?? [];

/** No server is handed out twice, and no request gets two. */
export class Allocations {
  private readonly tickets = new Map<string, Ticket>();
  private readonly matchesEnded = new Map<string, number>();

  constructor(private readonly referee: Referee) {
    referee.world.api.onChange(GameServer, ({ before, after }) => before && this.follow(before, after));
  }

  asked(ticket: string, joins: boolean) {
    this.tickets.set(ticket, { askedAt: this.referee.world.time.now(), joins, seats: [] });
  }

  answered(ticket: string, { metadata }: GameServer) {
    if (this.tickets.get(ticket)!.seats.some(({ uid }) => uid === metadata.uid)) return;
    this.referee.broken(`${ticket} was given ${metadata.name}, and that was never stored`);
  }

  private follow(before: GameServer, after: GameServer | undefined) {
    const { referee } = this;
    const { name, uid = '' } = before.metadata;
    const match = this.matchesEnded.get(uid) ?? 0;
    if (!after || isOver(after) || after.status.state !== 'Allocated') this.matchesEnded.set(uid, match + 1);
    if (!after) return;
    const lost = ticketsOf(before).find((ticket) => !ticketsOf(after).includes(ticket));
    if (lost) referee.broken(`${name} was handed out, and a later write undid that for ${lost}`);

    const facts = referee.factsOf(uid);
    // A ticket that is repeated after its match is in the list already, and shows only in the counter.
    const added = ticketsOf(after).filter((ticket) => !ticketsOf(before).includes(ticket));
    const rounds = after.status.counters!.rounds!.count - before.status.counters!.rounds!.count;
    if (referee.world.author.role !== 'controller' || (added.length === 0 && rounds === 0)) return;
    facts.counted += rounds;
    const storedAt = referee.world.time.now();
    const askedAt = Math.max(facts.allocation?.askedAt ?? 0, ...added.map((one) => this.tickets.get(one)!.askedAt));
    facts.allocation = { askedAt, storedAt };

    const was = isOver(before) ? 'over' : before.status.state;
    const starters = added.filter((ticket) => !this.tickets.get(ticket)!.joins);
    if (starters.length > (was === 'Ready' ? 1 : 0) || (was !== 'Ready' && was !== 'Allocated')) {
      referee.broken(`A server was handed out twice: ${name} was ${was}, and went to ${added.join(' and ')}`);
    }
    for (const ticket of added) {
      const { seats } = this.tickets.get(ticket)!;
      const held = seats.filter((seat) => seat.match === (this.matchesEnded.get(seat.uid) ?? 0));
      if (held.some((seat) => referee.isKnown(seat))) referee.broken(`${ticket} got a second server, ${name}`);
      else if (held.length > 0) referee.world.observer.count('limit: a repeat to another leader got a second server');
      seats.push({ ...referee.deed, uid, match });
    }
  }
}
