import { setMaxListeners } from 'node:events';
import { mkdir } from 'node:fs/promises';
import type { Logger } from 'pino';
import { type Clock, pause, SECOND } from '../base/clock.js';
import { messageOf } from '../base/errors.js';
import { anySignal } from '../base/signals.js';
import type { KubeApi } from '../kube/index.js';
import { AGENT_ANNOTATIONS } from '../resources/agent.js';
import { isNodeReady, Node } from '../resources/core/index.js';
import { ApiGate, HeldBackError } from './api-gate.js';
import { type Caches, cachesFor } from './caches.js';
import type { NetworkSample } from './fence/network.js';
import { SAMPLE_EVERY_MS } from './fence/traffic.js';
import { WordPort } from './fence/word-port.js';
import { Word } from './fence/word.js';
import type { MachineFacts } from './machine/metadata.js';
import { addressPatch, servingPatch, spotPatch } from './machine/node-report.js';
import { Copies } from './pods/copies.js';
import { HandOff } from './pods/hand-off.js';
import { PluginSocket } from './pods/plugin-socket.js';
import type { ListenInPod } from './pods/pod-network.js';
import { Sessions } from './pods/sessions.js';
import { finishUnstarted } from './pods/unstarted.js';
import { decideRole } from './role.js';

export interface AgentOptions {
  readonly api: KubeApi;
  readonly clock: Clock;
  readonly log: Logger;
  readonly nodeName: string;
  /** The hash of our code. */
  readonly bundle: string;
  /** Tells us from the other agents on the node, which may run the same code on another image. */
  readonly revision: string;
  /** The folder that we share with the CNI plugin. */
  readonly folder: string;
  readonly listenInPod: ListenInPod;
  readonly readMachineFacts: () => Promise<MachineFacts>;
  readonly readNetwork: () => Promise<NetworkSample>;
  /** Where the controller asks for our word behind a fence. */
  readonly wordPort: number;
}

const LOOK_EVERY_MS = SECOND;
// What AWS recommends for a notice that comes two minutes ahead.
const METADATA_EVERY_MS = 5 * SECOND;
const LAST_WRITES_MS = 5 * SECOND;

/** The agent of one node. */
export class Agent {
  private readonly gate: ApiGate;
  private readonly caches: Caches;
  private readonly handOff: HandOff;
  private readonly sessions: Sessions;
  private readonly pluginSocket: PluginSocket;
  private readonly copies: Copies;
  private readonly word: Word;
  private readonly wordPort: WordPort;
  private readonly leaving = new AbortController();
  private facts: MachineFacts | undefined;
  private linkUnansweredSince: number | undefined;

  constructor(private readonly options: AgentOptions) {
    const { nodeName, clock, folder, revision, log } = options;
    const gate = (this.gate = new ApiGate(options.api, nodeName, clock, (message) => log.warn(message)));
    const handOff = (this.handOff = new HandOff(folder));
    this.caches = cachesFor(gate.api, nodeName, clock, (error) => this.warn(error));
    const isNodeFinished = (): boolean => this.word.forbidsMatches;
    this.sessions = new Sessions({ ...options, ...this.caches, api: gate.api, handOff, isNodeFinished });
    const { served: sessions } = this.sessions;
    this.copies = new Copies(handOff, sessions);
    this.pluginSocket = new PluginSocket(folder, revision, this.sessions, (asked) => this.word.idleSandboxes(asked));
    this.word = new Word({ ...options, gate, handOff, sessions, agents: this.pluginSocket });
    this.wordPort = new WordPort(options.wordPort, nodeName, () => this.word.answer());
  }

  /** Runs until the signal aborts, or until another agent has taken over and our last game has gone. */
  async run(stop: AbortSignal): Promise<'stopped' | 'replaced'> {
    const { servers, pods, nodes } = this.caches;
    const signal = anySignal(stop, this.leaving.signal);
    setMaxListeners(0, signal);
    for (const folder of Object.values(this.handOff.folders)) await mkdir(folder, { recursive: true, mode: 0o700 });
    await this.pluginSocket.listen();
    const watches = [servers, pods, nodes].map((cache) => cache.run(signal));

    // Games that were ours before a crash get their sockets back first, whether or not the API server answers.
    await Promise.all([this.attempt(() => this.sweep()), this.attempt(() => this.readMachine())]);
    await Promise.all([
      this.repeat(LOOK_EVERY_MS, signal, () => this.sweep()),
      this.repeat(METADATA_EVERY_MS, signal, () => this.readMachine()),
      this.repeat(LOOK_EVERY_MS, signal, () => this.speakForKubelet()),
      this.repeat(LOOK_EVERY_MS, signal, () => this.copies.keep()),
      this.repeat(LOOK_EVERY_MS, signal, () => this.doWithoutApi()),
      this.repeat(SAMPLE_EVERY_MS, signal, () => this.word.look()),
      this.playRoleOnceSynced(signal),
      ...watches,
    ]);
    this.pluginSocket.close();
    this.wordPort.close();
    await this.sessions.close(LAST_WRITES_MS);
    return stop.aborted ? 'stopped' : 'replaced';
  }

  private async playRoleOnceSynced(signal: AbortSignal): Promise<void> {
    await this.attempt(async () => {
      await Promise.all([this.caches.nodes.synced(signal), this.caches.servers.synced(signal)]);
      await this.playRole();
    });
    await this.repeat(LOOK_EVERY_MS, signal, () => this.playRole());
  }

  private async sweep(): Promise<void> {
    const holdsLink = (await this.pluginSocket.holder()) === this.options.revision;
    const running = new Map<string, Promise<boolean>>();
    await this.sessions.sweep(async (claimant) => {
      if (!holdsLink) return false;
      if (!running.has(claimant)) running.set(claimant, this.pluginSocket.isRunning(claimant));
      return !(await running.get(claimant));
    });
  }

  private async doWithoutApi(): Promise<void> {
    const { gate } = this;
    gate.probeIfDue();
    if (gate.isFailing) await this.copies.restore({ orMakeUp: gate.isFenced });
    if (!gate.isFenced) return this.wordPort.close();
    for (const session of this.sessions.served.values()) session.liveBehindFence();
    await this.wordPort.open();
  }

  /** A silent kubelet never confirms that a pod has stopped, so without our word its machine would be kept for hours. */
  private async speakForKubelet(): Promise<void> {
    const { nodeName, revision } = this.options;
    const { api } = this.gate;
    const node = this.caches.nodes.get(nodeName);
    if (!node || isNodeReady(node)) return;
    // After a crash, a copy that shows the server alive would let a match begin against our word.
    await this.copies.keep();
    this.sessions.finishIdle();
    // A pod that still gets its sandbox goes to the agent with the link, so only that one can speak for it.
    if ((await this.pluginSocket.holder()) === revision) await finishUnstarted({ api, ...this.caches }, this.handOff);
  }

  private async readMachine(): Promise<void> {
    this.facts = await this.options.readMachineFacts();
    const { interruptionAt } = this.facts;
    if (interruptionAt) this.sessions.notify({ [AGENT_ANNOTATIONS.spotInterruption]: interruptionAt });
  }

  private async playRole(): Promise<void> {
    const { clock, revision, log } = this.options;
    const holder = await this.pluginSocket.holder();
    const holdsLink = holder === revision;
    const isAnswered = holdsLink || (holder !== undefined && (await this.pluginSocket.isRunning(holder)));
    this.linkUnansweredSince = isAnswered ? undefined : (this.linkUnansweredSince ?? clock.now());
    // A late watch must not make us take the link back from our successor.
    if (!holdsLink && isAnswered && this.isWanted) await this.caches.nodes.refresh({ name: this.options.nodeName });

    const role = decideRole({
      isWanted: this.isWanted,
      holdsLink,
      linkUnansweredMs: this.linkUnansweredSince === undefined ? undefined : clock.now() - this.linkUnansweredSince,
      hasGames: !this.sessions.isEmpty,
    });
    if (role === 'serve') await this.serve(holdsLink);
    if (role === 'retire') this.sessions.notify({ [AGENT_ANNOTATIONS.retire]: 'AgentReplaced' });
    if (role === 'leave') {
      log.info({ successor: holder }, 'Another agent takes the new pods, and no game of ours is left');
      this.leaving.abort();
    }
  }

  private get isWanted(): boolean {
    const node = this.caches.nodes.get(this.options.nodeName);
    const { revision } = this.options;
    return node !== undefined && (node.metadata.annotations?.[AGENT_ANNOTATIONS.wanted] ?? revision) === revision;
  }

  /** The address comes first, so that no game is offered at the one that the machine had before a restart. */
  private async serve(holdsLink: boolean): Promise<void> {
    const { facts } = this;
    if (!facts) return;
    await this.patchNode((node) => spotPatch(node, facts));
    await this.patchNode((node) => addressPatch(node, facts), 'status');
    if (!holdsLink) {
      await this.pluginSocket.take();
      this.options.log.info('Taking the new pods of this node');
    }
    this.sessions.notify({ [AGENT_ANNOTATIONS.retire]: undefined });
    await this.patchNode((node) => servingPatch(node, this.options.bundle));
  }

  private async patchNode(patchFor: (node: Node) => object | undefined, subresource?: string): Promise<void> {
    const { nodeName: name } = this.options;
    const { api } = this.gate;
    const node = this.caches.nodes.get(name);
    const merge = node && patchFor(node);
    if (merge) await this.caches.nodes.track(() => api.patch(Node, { name }, { merge }, { subresource }));
  }

  private async repeat(everyMs: number, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
    for (;;) {
      await pause(this.options.clock, everyMs, signal).catch(() => undefined);
      if (signal.aborted) return;
      await this.attempt(work);
    }
  }

  private async attempt(work: () => Promise<void>): Promise<void> {
    await work().catch((error: unknown) => this.warn(error));
  }

  private warn(error: unknown): void {
    if (!(error instanceof HeldBackError)) this.options.log.warn(messageOf(error));
  }
}
