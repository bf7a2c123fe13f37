// Sees every write as it is stored, and knows what really happened. Its rules use none of the product's own judgement.
import type { KubeObject } from '../../../../src/base/kube-object.js';
import { GameServer } from '../../../../src/resources/index.js';
import type { Author, World } from '../world.js';

/** A write, and so who can be expected to know of it. */
export interface Deed {
  readonly author: Author;
  readonly version: number;
}

/** What is true of one server, set or fleet, whatever the API says. */
export interface Facts {
  /** Why it may end, match or not. */
  excuse?: string;
  ownerUid?: string;
  /** Its game's process runs. */
  isUp?: boolean;
  hasHung?: string;
  mayHaveLostWrites?: boolean;
  /** Its game's calls that change its state. */
  readonly calls: { call: string; at: number }[];
  /** When the last request that got it was first sent, and when that was stored. */
  allocation?: { askedAt: number; storedAt: number };
  /** What its counter should stand at. */
  counted: number;
}

export const isOver = ({ metadata, status }: GameServer) =>
  metadata.deletionTimestamp !== undefined || ['Shutdown', 'Unhealthy', 'Error'].includes(status.state!);

export const isInMatch = (server: GameServer | undefined) =>
  server !== undefined && !isOver(server) && ['Allocated', 'Reserved'].includes(server.status.state!);

export const ownerUidOf = ({ metadata }: KubeObject) => metadata.ownerReferences?.[0]?.uid;

export class Referee {
  private readonly facts = new Map<string, Facts>();

  private readonly removedAt = new Map<string, number>();

  constructor(readonly world: World) {
    world.api.onChange(GameServer, ({ before, after, version }) => {
      if (!after) this.removedAt.set(before!.metadata.name, version);
      else if (!before && this.isEcho(after)) world.observer.count('limit: a late create brought a server back');
    });
  }

  /** A create can name no version. One that is held up until a repeat of it has come and gone makes a spare server. */
  isEcho({ metadata }: GameServer) {
    return this.world.sentAt < (this.removedAt.get(metadata.name) ?? 0);
  }

  factsOf(uid = '') {
    let facts = this.facts.get(uid);
    if (!facts) this.facts.set(uid, (facts = { calls: [], counted: 0 }));
    return facts;
  }

  /** Its own, or an owner's. */
  excuseOf(uid: string | undefined): string | undefined {
    return uid && (this.factsOf(uid).excuse ?? this.excuseOf(this.factsOf(uid).ownerUid));
  }

  get deed(): Deed {
    return { author: this.world.author, version: this.world.api.version };
  }

  /** Whether the author of the present write made that one, or began after it. */
  isKnown({ author, version }: Deed) {
    return author === this.world.author || version <= this.world.author.since;
  }

  broken(promise: string) {
    this.world.time.fail(`${promise} (written by ${this.world.author.name})`);
  }
}
