import { setMaxListeners } from 'node:events';
import { MINUTE, SECOND, systemClock } from '../../src/base/clock.js';
import { messageOf } from '../../src/base/errors.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';
import { KubeClient, readKubeconfig, WatchCache } from '../../src/kube/index.js';
import { AGENT_APP } from '../../src/resources/agent.js';
import { Node, Pod } from '../../src/resources/core/index.js';
import {
  type DrainReason,
  drainReasonOf,
  GameServer,
  hasEnded,
  isNodeOpen,
  LABELS,
  SYSTEM_NAMESPACE,
} from '../../src/resources/index.js';
import { masterOf } from '../../test/support/local-cluster.js';
import type { Cluster } from './cluster.js';
import { FLEET } from './fleet.js';
import type { Match } from './match.js';
import { Matchmaker, TABLES } from './matchmaker.js';
import { Referee } from './referee.js';
import type { Destruction, Fence } from './verdict.js';

type Seen<T> = T | false | undefined;

/** A cluster with matches being played on it, and what the acts need in order to disturb it. */
export class Day {
  readonly api: KubeClient;
  readonly servers: WatchCache<GameServer>;
  readonly nodes: WatchCache<Node>;
  readonly referee: Referee;
  readonly matchmaker: Matchmaker;
  readonly destructions: Destruction[] = [];
  readonly fences: Fence[] = [];
  private readonly ending = new AbortController();
  private readonly signal: AbortSignal;
  private watching: Promise<unknown> | undefined;

  constructor(
    readonly cluster: Cluster,
    interruption: AbortSignal,
  ) {
    this.signal = AbortSignal.any([interruption, this.ending.signal]);
    setMaxListeners(0, this.signal);
    this.api = new KubeClient(readKubeconfig(cluster.report.kubeconfig), { timeoutMs: 20 * SECOND });
    this.servers = new WatchCache(this.api, GameServer, { clock: systemClock });
    this.nodes = new WatchCache(this.api, Node, { clock: systemClock });
    this.referee = new Referee(this.servers, (node) => this.isFenced(node));
    // A game that shuts down is replaced on an emptier node. Behind the fence, its agent need not wait for silence.
    const shutsDownOn = (node: string): boolean => this.isFenced(node) || this.isCrowded(node);
    this.matchmaker = new Matchmaker(this.api, this.referee, shutsDownOn, this.signal);
  }

  get master(): Cluster['report']['nodes'][number] {
    return masterOf(this.cluster.report);
  }

  async begin(): Promise<void> {
    this.watching = Promise.all([this.servers.run(this.signal), this.nodes.run(this.signal)]);
    await Promise.all([this.servers.synced(this.signal), this.nodes.synced(this.signal)]);
    this.matchmaker.setTables(TABLES);
  }

  async end(): Promise<void> {
    this.ending.abort();
    await Promise.all([this.watching, this.matchmaker.ended()]);
    this.api.close();
  }

  isDestroyed(name: string | undefined): boolean {
    return this.destructions.some(({ node }) => node === name);
  }

  isFenced(name: string | undefined): boolean {
    return this.fences.some(({ nodes }) => nodes.some((node) => node === name));
  }

  /** The matches that are being played behind a fence. */
  fencedMatches(): Match[] {
    return this.matchmaker.matches.filter(({ isOn, node }) => isOn && this.isFenced(node));
  }

  apiAnswers(): Promise<boolean> {
    return this.api.text({ path: '/readyz', timeoutMs: 2 * SECOND }).then(Boolean, () => false);
  }

  /** The minions that have not been destroyed or fenced, the oldest first. */
  minions(): string[] {
    return [...this.nodes.values()]
      .filter((node) => node.metadata.labels?.[LABELS.nodeRole] === 'minion')
      .sort((a, b) => Date.parse(a.metadata.creationTimestamp ?? '') - Date.parse(b.metadata.creationTimestamp ?? ''))
      .map(({ metadata }) => metadata.name)
      .filter((name) => !this.isDestroyed(name) && !this.isFenced(name));
  }

  /** Whether this node takes matches. */
  isOpen(name: string): boolean {
    const node = this.nodes.get(name);
    return node !== undefined && isNodeOpen(node);
  }

  serversOn(node: string): GameServer[] {
    return [...this.servers.values()].filter(({ status }) => status.nodeName === node);
  }

  /** Whether the match is all that keeps a minion that drains for this reason. */
  drainsFor(reason: DrainReason, match: Match): boolean {
    const node = this.nodes.get(match.node);
    return node !== undefined && drainReasonOf(node) === reason && this.serversOn(match.node).length === 1;
  }

  /** Our pods on a node: the controller on the master, and the agents on a minion. */
  async programsOn(node: string): Promise<Pod[]> {
    const labelSelector = node === this.master.id ? 'app=kube-up-controller' : `${AGENT_APP.label}=${AGENT_APP.value}`;
    const query = { namespace: SYSTEM_NAMESPACE, labelSelector, fieldSelector: `spec.nodeName=${node}` };
    return (await this.api.list(Pod, query)).items;
  }

  /** Looks until it sees something. A look that fails is tried again, since the master is often away. */
  until<T>(subject: string, look: () => Seen<T> | Promise<Seen<T>>, withinMs = 5 * MINUTE): Promise<T> {
    console.error(`  ${new Date().toTimeString().slice(0, 8)} waiting for ${subject}`);
    return waitFor(subject, { everyMs: 500, withinMs, signal: this.signal }, async () => {
      try {
        const seen = await look();
        return seen ? done(seen) : notYet(this.describe());
      } catch (error) {
        return notYet(messageOf(error));
      }
    });
  }

  /** A match that is being played, and goes on until it is let go. */
  holdMatch(which: string, fits: (match: Match) => boolean): Promise<Match> {
    return this.until(`a match ${which}`, () => {
      const match = this.matchmaker.matches.findLast((one) => one.isOn && one.answer && fits(one));
      if (match) match.isHeld = true;
      return match;
    });
  }

  holdMatchOn(node: string): Promise<Match> {
    return this.holdMatch(`on ${node}`, (match) => match.node === node);
  }

  /** A match that is allocated from now on, and answered. */
  newMatch(which: string, fits: (match: Match) => boolean = () => true): Promise<Match> {
    const { matches } = this.matchmaker;
    const known = matches.length;
    return this.until(`a new match ${which}`, () => matches.slice(known).find((match) => match.answer && fits(match)));
  }

  /** Fails unless the match is answered again from now on. */
  async expectAnswered(match: Match): Promise<void> {
    const now = Date.now();
    await this.until(`${match.ticket} to be answered`, () => !match.isOn || (match.heardAt ?? 0) > now);
    if (!match.isOn) throw new Error(`${match.ticket} on ${match.node} was lost: ${match.lostBecause}.`);
  }

  /** The same, and the cluster must still count it as a match. */
  async expectAlive(match: Match): Promise<void> {
    await this.expectAnswered(match);
    const ref = { ...FLEET, name: match.server };
    const { status } = await this.until(`the server of ${match.ticket}`, () => this.api.get(GameServer, ref));
    if (status.state !== 'Allocated') throw new Error(`The server of ${match.ticket} is ${status.state}.`);
  }

  private isCrowded(node: string): boolean {
    // A server that has no node yet is already on its way to the emptiest.
    if ([...this.servers.values()].some(({ status }) => !status.nodeName)) return false;
    const load = (name: string): number => this.serversOn(name).filter((server) => !hasEnded(server)).length;
    return (
      load(node) >
      Math.min(
        ...this.minions()
          .filter((name) => this.isOpen(name))
          .map(load),
      ) +
        2
    );
  }

  private describe(): string {
    const servers = [...this.servers.values()].map(({ metadata: { name }, status: { state, nodeName, message } }) =>
      [`\n  ${name}`, state, nodeName, message].filter(Boolean).join(' '),
    );
    return `the matchmaker was told "${this.matchmaker.lastReply}", and the servers were${servers.join('')}`;
  }
}
