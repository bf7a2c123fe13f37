import { SECOND } from '../../../src/base/clock.js';
import type { Kind } from '../../../src/base/kube-object.js';
import type { Observer } from '../simulate.js';
import { ApiModel } from './model/api-model.js';
import { Link, type Mishap, MISHAPS } from './model/link.js';
import { type ProcessClock, Timeline } from './timeline.js';

export const NAMESPACE = 'default';
export const FIRST_PORT = 7000;

/** Who makes a write. Each term of a controller is an author of its own. */
export interface Author {
  readonly role: 'controller' | 'agent' | 'cluster';
  readonly name: string;
  /** The API server's version when it began. What others wrote after that, it may not have heard of. */
  readonly since: number;
}

interface Program {
  readonly clock: ProcessClock;
  readonly author: Author;
  readonly isCut: boolean;
}

export type Fault =
  | { readonly do: 'late watches'; readonly target: string; readonly kind: string; readonly lagMs: number }
  | { readonly do: 'mishaps'; readonly target: string; readonly mishap: Mishap | 'any'; readonly share: number }
  | { readonly do: 'outage' | 'slow kubernetes' };

// Kubernetes' own programs and people.
const CLUSTER: Author = { role: 'cluster', name: 'cluster', since: 0 };
const EXPECTED_COMPLAINT = /^(API: |Cannot reach|The watch of|Lost the lease|This operation was aborted)/;

export const nth = <T>(items: readonly T[], which: number): T | undefined => items[which % items.length];

/** What all the players of one history share. */
export class World {
  readonly time: Timeline;
  readonly api: ApiModel;
  /** Of the write that is being made. */
  author = CLUSTER;
  /** The API server's version when that write was sent. */
  sentAt = Infinity;
  private readonly faults = new Set<Fault>();
  private readonly links: Link[] = [];

  constructor(
    chance: number,
    readonly observer: Observer,
  ) {
    this.time = new Timeline(chance);
    this.api = new ApiModel(this.time);
  }

  suffer(fault: Fault, forMs: number) {
    this.faults.add(fault);
    this.time.after(forMs, () => this.faults.delete(fault));
    if (fault.do === 'outage') this.breakWatches();
  }

  endFaults() {
    this.faults.clear();
  }

  breakWatches() {
    for (const link of this.links) link.breakWatches();
  }

  /** Runs something that one of Kubernetes' own programs does, after the time that it takes. */
  soon(action: () => void) {
    this.time.after(this.time.upTo(this.has('slow kubernetes') ? 8 * SECOND : 40), action);
  }

  /** The product logs an error and carries on. One that no fault explains is a bug. */
  readonly complain = (message: string) => {
    if (!EXPECTED_COMPLAINT.test(message)) this.time.fail(`An error that no fault explains: ${message}`);
  };

  connect(program: Program, target: 'controllers' | 'agents') {
    const { time } = this;
    const link = new Link(
      this.api,
      { network: time, program: program.clock },
      {
        isCut: () => program.isCut || this.has('outage'),
        mishap: () => this.mishapOf(target),
        lagMs: (kind) => this.lagOf(target, kind),
        upTo: (ms) => time.upTo(ms),
        sign: () => this.signature(program.author),
      },
    );
    this.links.push(link);
    return link;
  }

  private has(name: Fault['do']) {
    for (const fault of this.faults) if (fault.do === name) return true;
    return false;
  }

  private mishapOf(target: string) {
    for (const fault of this.faults) {
      if (fault.do !== 'mishaps' || fault.target !== target || this.time.random() >= fault.share) continue;
      const mishap = fault.mishap === 'any' ? MISHAPS[Math.floor(this.time.random() * MISHAPS.length)] : fault.mishap;
      this.observer.count(`fault: ${mishap}`);
      return mishap;
    }
    return undefined;
  }

  private lagOf(target: string, { plural }: Kind) {
    for (const fault of this.faults) {
      if (fault.do !== 'late watches' || fault.target !== target || ![plural, 'all'].includes(fault.kind)) continue;
      this.observer.count('fault: late event');
      return fault.lagMs;
    }
    return 0;
  }

  private signature(author: Author) {
    const sentAt = this.api.version;
    return <R>(request: () => R) => {
      [this.author, this.sentAt] = [author, sentAt];
      try {
        return request();
      } finally {
        [this.author, this.sentAt] = [CLUSTER, Infinity];
      }
    };
  }
}
