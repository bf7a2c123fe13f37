// A game in its pod. Its SDK calls go through the real agent's code, from `Game` down to the API.
import { Code, ConnectError } from '@connectrpc/connect';
import { withMetadata, withStatus } from '../../../../src/agent/sdk/edits.js';
import { Game } from '../../../../src/agent/sdk/game.js';
import { type ClusterLink, ClusterRecord } from '../../../../src/agent/store/cluster-record.js';
import { SECOND } from '../../../../src/base/clock.js';
import { keyOf } from '../../../../src/kube/index.js';
import { AGENT_ANNOTATIONS } from '../../../../src/resources/agent.js';
import type { ContainerState, Pod, PodStatus } from '../../../../src/resources/core/index.js';
import { GameServer, hasEnded, isStarting, ownerOf } from '../../../../src/resources/index.js';
import type { Action } from '../history.js';
import type { Facts, Referee } from '../promises/referee.js';
import type { World } from '../world.js';

export const HEALTH = { disabled: false, initialDelaySeconds: 5, periodSeconds: 20, failureThreshold: 2 };
const BOOT_MS = SECOND;
const STOP_MS = 3 * SECOND;

export class GameProcess {
  /** What the kubelet has to report. */
  status: PodStatus | undefined;
  readonly serverUid: string;
  private readonly facts: Facts;
  private session!: { record: ClusterRecord; sdk: Game };
  private stage: 'waiting' | 'booting' | 'running' | 'exited' = 'waiting';
  private isTerminating = false;

  constructor(
    private readonly world: World,
    referee: Referee,
    private readonly pod: Pod,
    agent: ClusterLink,
    private readonly onStatus: () => void,
  ) {
    this.serverUid = ownerOf(pod, 'GameServer')!.uid;
    this.facts = referee.factsOf(this.serverUid);
    this.open(agent);
  }

  get isRunning() {
    return this.stage === 'running';
  }

  get hasExited() {
    return this.stage === 'exited';
  }

  call(call: Action<'game'>['call']) {
    if (!this.isRunning) return;
    const { facts, world } = this;
    const { sdk, record } = this.session;
    // Until a new agent has seen the server, a call waits and may fail.
    if (!record.versions) return;
    const now = world.time.now();
    const made = (reply: Promise<unknown>) => void reply.catch(world.time.fail);
    if (call === 'crash') return this.exit(1, 'its game crashed');
    if (call === 'hang') return void (facts.excuse = facts.hasHung = 'its game hung');
    if (call === 'count') {
      facts.counted++;
      return made(sdk.edit(withOneMore));
    }
    if (call === 'shutdown') {
      facts.excuse = 'its game shut down';
      made(sdk.shutdown());
      return void world.time.after(world.time.upTo(STOP_MS), () => this.exit(0, facts.excuse));
    }
    const entry = { call, at: now };
    facts.calls.push(entry);
    if (call === 'ready') return made(sdk.ready());
    const begun = call === 'allocate' ? sdk.allocate() : sdk.reserve(call === 'reserve' ? 0 : 2);
    made(
      begun.catch((error: unknown) => {
        // Only a server that has really ended may refuse a match.
        const server = world.api.find(GameServer, this.pod.metadata);
        if (ConnectError.from(error).code !== Code.FailedPrecondition || (server && !hasEnded(server))) throw error;
        facts.calls.splice(facts.calls.indexOf(entry), 1);
        world.observer.count('game: refused a match');
      }),
    );
  }

  /** As an agent does when a newer one has taken over. */
  retire() {
    const { record } = this.session;
    const draft = record.versions?.draft;
    if (draft && !this.hasExited) record.save(withMetadata(draft, 'annotations', AGENT_ANNOTATIONS.retire, 'Replaced'));
  }

  /** After a crash of the agent, which loses what it had not stored. */
  reopen(agent: ClusterLink) {
    this.facts.mayHaveLostWrites = true;
    if (!this.hasExited) this.open(agent);
  }

  terminate() {
    if (this.isTerminating) return;
    this.isTerminating = true;
    this.world.time.after(this.world.time.upTo(STOP_MS), () => this.exit(143, undefined));
  }

  /** With no `excuse`, it is the end of its pod that ends it, and whoever deleted that answers for it. */
  exit(exitCode: number, excuse: string | undefined) {
    if (this.hasExited) return;
    this.stage = 'exited';
    this.facts.excuse ??= excuse;
    this.facts.isUp = false;
    this.session.sdk.close();
    this.report(exitCode === 0 ? 'Succeeded' : 'Failed', { terminated: { exitCode } });
  }

  private open(agent: ClusterLink) {
    const { name, namespace } = this.pod.metadata;
    const key = keyOf({ name, namespace });
    const record = new ClusterRecord({ name, namespace, serverUid: this.serverUid, ips: ['10.128.0.2'] }, agent);
    const sdk = new Game(record, agent.clock);
    this.session = { record, sdk };
    agent.servers.onChange((before, after) => (after ?? before)?.metadata.name === name && record.observe(after));
    // The pod's network is not ready until the agent has seen the server.
    const stopWaiting = record.onChange(() => {
      stopWaiting();
      agent.clock.after(1, () => this.begin(sdk, agent));
    });
    record.observe(agent.servers.get(key));
  }

  private begin(sdk: Game, { clock }: ClusterLink) {
    if (this.hasExited || this.isTerminating) return;
    const { time, api } = this.world;
    const { image } = this.pod.spec.containers[0]!;
    if (image === 'missing') return this.report('Pending', { waiting: { reason: 'ImagePullBackOff' } });
    const ping = () => {
      if (this.hasExited || this.facts.hasHung) return;
      sdk.health.ping();
      clock.after((HEALTH.periodSeconds - 1) * SECOND, ping);
    };
    sdk.health.start(HEALTH, { excused: false });
    ping();
    if (this.stage === 'waiting') {
      this.stage = 'booting';
      this.facts.isUp = true;
      this.report('Running', { running: {} });
    }
    clock.after(time.upTo(BOOT_MS), () => {
      if (this.hasExited) return;
      if (image === 'crashes') return this.exit(1, 'its game crashed');
      this.stage = 'running';
      // It says so again if an agent's crash lost the first.
      const server = api.find(GameServer, this.pod.metadata);
      if (server && isStarting(server)) this.call('ready');
    });
  }

  private report(phase: PodStatus['phase'], state: ContainerState) {
    this.status = { phase, podIPs: [{ ip: '10.128.0.2' }], containerStatuses: [{ name: 'game', state }] };
    this.onStatus();
  }
}

function withOneMore(server: GameServer) {
  const { counters } = server.status;
  const { count, capacity } = counters!.rounds!;
  return withStatus(server, { counters: { ...counters, rounds: { count: count + 1, capacity } } });
}
