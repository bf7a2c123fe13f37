// A minion: its kubelet, and the real agent's cache of servers.
import { SECOND } from '../../../../src/base/clock.js';
import { messageOf } from '../../../../src/base/errors.js';
import { timestampOf } from '../../../../src/base/timestamp.js';
import { cachesFor } from '../../../../src/agent/caches.js';
import type { ClusterLink } from '../../../../src/agent/store/cluster-record.js';
import { type Condition, Node, Pod } from '../../../../src/resources/core/index.js';
import { isSame } from '../model/json.js';
import type { Referee } from '../promises/referee.js';
import { ProcessClock } from '../timeline.js';
import type { World } from '../world.js';
import { GameProcess } from './game-process.js';

const NOT_READY_AFTER_MS = 30 * SECOND;
const UNREACHABLE = ['NoSchedule', 'NoExecute'].map((effect) => ({ key: 'node.kubernetes.io/unreachable', effect }));
const MEMORY_PRESSURE = { key: 'node.kubernetes.io/memory-pressure', effect: 'NoSchedule' };

export class Machine {
  /** By their pods' uids, until the kubelet has cleaned up after them. */
  readonly games = new Map<string, GameProcess>();
  isCut = false;
  isTerminated = false;
  private agent: ClusterLink & { clock: ProcessClock };
  private cancelNotReady: (() => void) | undefined;
  private isSyncDue = false;
  private readonly pressures: Condition[] = [];

  constructor(
    private readonly world: World,
    private readonly referee: Referee,
    readonly name: string,
    pods: number,
  ) {
    const status = { allocatable: { pods: `${pods}` }, ...this.newAddresses(), ...this.readiness('True') };
    world.api.create(Node, { metadata: { name }, spec: {}, status });
    world.api.onChange(Pod, ({ before, after = before }) => after?.spec.nodeName === name && this.syncSoon());
    this.agent = this.startAgent();
  }

  cordon(unschedulable: boolean) {
    this.patchNode({ spec: { unschedulable } });
  }

  /** For good. The taint comes after the condition, so the scheduler may still send a pod. */
  runShortOfMemory() {
    this.pressures.push({ type: 'MemoryPressure', status: 'True' });
    this.patchNode({ status: this.readiness('True') }, 'status');
    this.world.soon(() => this.patchNode({ spec: { taints: [MEMORY_PRESSURE] } }));
  }

  changeAddress() {
    this.patchNode({ status: this.newAddresses() }, 'status');
  }

  /** Its games run on, and players still reach them. */
  cutOff() {
    if (this.isCut) return;
    this.isCut = true;
    this.cancelNotReady = this.world.time.after(NOT_READY_AFTER_MS, () => {
      this.patchNode({ status: this.readiness('Unknown') }, 'status');
      this.patchNode({ spec: { taints: UNREACHABLE } });
      this.cancelNotReady = undefined;
    });
  }

  reconnect() {
    if (!this.isCut) return;
    this.isCut = false;
    if (this.cancelNotReady) this.cancelNotReady();
    else this.patchNode({ status: this.readiness('True') }, 'status');
    this.world.soon(() => this.isCut || this.patchNode({ spec: { taints: null } }));
    this.syncSoon();
  }

  terminate() {
    this.isTerminated = this.isCut = true;
    this.agent.clock.kill();
    for (const game of this.games.values()) game.exit(137, 'its machine was terminated');
    this.world.api.delete(Node, { name: this.name });
  }

  crashAgent() {
    this.agent.clock.kill();
    this.agent = this.startAgent();
    for (const game of this.games.values()) game.reopen(this.agent);
  }

  private startAgent() {
    const { world, name } = this;
    const clock = new ProcessClock(world.time);
    const isCut = () => this.isCut;
    const author = { role: 'agent', name, since: 0 } as const;
    const program = {
      clock,
      author,
      get isCut() {
        return isCut();
      },
    };
    const api = world.connect(program, 'agents');
    const onError = (error: unknown) => world.complain(messageOf(error));
    const { servers } = cachesFor(api, name, clock, onError);
    servers.run(new AbortController().signal).catch(world.time.fail);
    return { api, servers, clock, onError };
  }

  private syncSoon() {
    if (this.isSyncDue) return;
    this.isSyncDue = true;
    this.world.soon(() => {
      this.isSyncDue = false;
      if (!this.isCut) this.sync();
    });
  }

  private sync() {
    const { api } = this.world;
    const pods = api.all(Pod).filter(({ spec }) => spec.nodeName === this.name);
    for (const [uid, game] of this.games) {
      if (pods.some(({ metadata }) => metadata.uid === uid)) continue;
      game.exit(137, undefined);
      this.games.delete(uid);
    }
    for (const pod of pods) {
      const { uid = '', deletionTimestamp } = pod.metadata;
      if (!this.games.has(uid) && !deletionTimestamp) {
        this.games.set(uid, new GameProcess(this.world, this.referee, pod, this.agent, () => this.syncSoon()));
      }
      const game = this.games.get(uid);
      if (deletionTimestamp) game?.terminate();
      if (game?.status && !isSame(game.status, pod.status))
        api.patch(Pod, pod.metadata, { json: [{ op: 'add', path: '/status', value: game.status }] }, 'status');
      if (deletionTimestamp && (!game || game.hasExited)) api.delete(Pod, pod.metadata, { gracePeriodSeconds: 0 });
    }
  }

  private newAddresses() {
    const { version } = this.world.api;
    return { addresses: [{ type: 'ExternalIP', address: `198.18.${version >> 8}.${version & 255}` }] };
  }

  private readiness(status: string) {
    return {
      conditions: [
        { type: 'Ready', status, lastTransitionTime: timestampOf(this.world.time.now()) },
        ...this.pressures,
      ],
    };
  }

  private patchNode(merge: object, subresource?: string) {
    if (!this.isTerminated) this.world.api.patch(Node, { name: this.name }, { merge }, subresource);
  }
}
