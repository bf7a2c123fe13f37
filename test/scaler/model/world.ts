// The real scaler on a virtual clock, in a model of an account, a cluster and one fleet.
import { pino } from 'pino';
import { tagList } from '../../../src/aws/tags.js';
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import { timestampOf } from '../../../src/base/timestamp.js';
import { clusterSettingsOf, type GivenSettings, resolveSettings } from '../../../src/config/index.js';
import { whileLeader } from '../../../src/kube/index.js';
import {
  BOOT_VERSIONS,
  drainReasonOf,
  FENCED_TAG,
  inSlot,
  isAdmitted,
  joinTokenIdFor,
  type StoredRenewal,
  ROLE_TAG,
  tagsFor,
  ZONE_LABEL,
} from '../../../src/machines/index.js';
import { formatRecord } from '../../../src/records/schemas.js';
import { FENCE, fenceData, type FencedMinion } from '../../../src/reports/fence.js';
import { SCALER, scalerStatusIn } from '../../../src/reports/scaler.js';
import { AGENT_ANNOTATIONS, AGENT_APP } from '../../../src/resources/agent.js';
import { ConfigMap, isNodeReady, Node, Pod, Secret } from '../../../src/resources/core/index.js';
import { Fleet, GameServer, isCordoned, LABELS, SYSTEM_NAMESPACE } from '../../../src/resources/index.js';
import { ScalerMetrics } from '../../../src/scaler/metrics.js';
import { Scaler } from '../../../src/scaler/scaler.js';
import { ApiModel } from '../../simulation/fleets/model/api-model.js';
import { VirtualClock } from '../../support/virtual-clock.js';
import { Account, type Machine, sizeOf, ZONE } from './account.js';
import { directApi } from './api.js';
import { Games, type Server, SERVER_START_MS } from './games.js';

/** From RunInstances until a minion takes games. */
export const BOOT_MS = 90 * SECOND;
const AGENT_MS = 5 * SECOND;
const FIRST_PORT = 7000;
const FOLDER = '/kube-up/kube-up/00000000';
const FLEET = { namespace: 'default', name: 'arena' };
const TEMPLATE = { ports: [{ containerPort: 7654 }], template: { spec: { containers: [{ name: 'game' }] } } };
const AT_ONCE = { gracePeriodSeconds: 0 };

export class World {
  readonly clock = new VirtualClock();
  readonly api = new ApiModel(this.clock);
  readonly account = new Account(this.clock, { onLaunch: (one) => this.boot(one), onEnd: (one) => this.noteEnd(one) });
  readonly games: Games;
  /** The plurals of what the scaler has written to Kubernetes. */
  readonly writes: string[] = [];
  readonly masters: string[] = [];
  readonly warnings: string[] = [];
  /** Those on machines that the scaler terminated. */
  matchesEnded = 0;
  metrics!: ScalerMetrics;
  bootsFail = false;
  /** No game starts on the machines that are launched meanwhile: each `dies`, or `hangs` before it is Ready. */
  gamesFail: 'dies' | 'hangs' | undefined;
  /** The nodes on which a trial game was started. */
  readonly trials: string[] = [];
  /** Told after each step of the fleet. */
  onStep = () => {};
  private readonly faults = new Map<string, World['gamesFail']>();
  private stopping = new AbortController();
  private isActOfAws = false;
  /** Their kubelets confirm nothing, so their pods stay. */
  private readonly silent = new Set<string>();

  constructor(given: GivenSettings, portsPerNode = 5) {
    this.games = new Games(portsPerNode, (server, what) => this.show(server, what));
    this.configure({ portRange: `${FIRST_PORT}-${FIRST_PORT + portsPerNode - 1}`, ...given });
    this.account.parameters.set(`${FOLDER}/recent`, formatRecord({ launches: [] }));
    for (const [slot, zone] of (typeof given.zones === 'object' ? given.zones : [ZONE]).entries()) {
      this.account.subnets.set(`subnet-${slot + 1}`, zone);
      if (slot < Number(given.masters ?? 1)) this.addMaster(slot, zone);
    }
    this.api.create(Fleet, { metadata: FLEET, spec: { replicas: 0, template: { spec: TEMPLATE } } } as never);
    this.api.onChange(Node, ({ before, after }) => this.noteNode(before, after));
    this.api.onChange(GameServer, ({ before, after }) => !before && after && this.runTrial(after));
    this.api.onChange(GameServer, ({ after }) => after?.metadata.deletionTimestamp && this.stopTrial(after));
    this.start();
  }

  get status() {
    return scalerStatusIn(this.api.find(ConfigMap, SCALER))!;
  }

  get problems() {
    return this.status.problems.map(({ code }) => code);
  }

  get minions() {
    return this.account.minions.map(({ InstanceId }) => InstanceId);
  }

  callsOf(action: string) {
    return this.account.calls.filter((call) => call.action === action);
  }

  /** As `up` would. */
  configure(given: GivenSettings) {
    const stored = this.record.settings as undefined;
    const settings = clusterSettingsOf(resolveSettings({ region: 'us-east-1', zone: ZONE, ...given }, stored));
    const layout = settings.masters && { sliced: true, addresses: ['10.0.0.4', '10.0.1.4', '10.0.2.4'] };
    this.store({ settings, layout });
  }

  /** What `replace` stores. By default every outdated minion is due. */
  replace(renewal: Partial<StoredRenewal> = {}, image?: string) {
    const now = this.clock.now();
    this.store({ renewal: { since: now, before: now, percent: 25, ...renewal } });
    if (image) this.store({ images: { amd64: image } });
  }

  store(fields: object) {
    const first = { versions: BOOT_VERSIONS, images: { amd64: 'ami-1' } };
    this.account.parameters.set(`${FOLDER}/cluster`, formatRecord({ ...first, ...this.record, ...fields }));
  }

  private get record() {
    const { format: _, ...record } = JSON.parse(this.account.parameters.get(`${FOLDER}/cluster`) ?? '{}');
    return record as Record<string, unknown>;
  }

  /** Also to start it again, with its memory lost. */
  start() {
    const { clock } = this;
    this.stopping.abort();
    const { signal } = (this.stopping = new AbortController());
    const api = directApi(this.api, clock, (plural) => this.writes.push(plural));
    const settings = { name: 'kube-up', region: 'us-east-1', folder: FOLDER, joinKey: 'key', clusterCaCert: undefined };
    const aws = this.account.connect().with({ patienceMs: 10 * SECOND });
    const connect = async () => ({ place: settings, caller: 'role', aws, clock, signal, progress: () => {} });
    const log = pino({ level: 'warn' }, { write: (line) => this.warnings.push(line) });
    const context = { api, clock, log, settings, connect, metrics: (this.metrics = new ScalerMetrics()) };
    void whileLeader({ ...SCALER, api, clock, signal, identity: 'scaler' }, (term) => new Scaler(context, term).run());
  }

  stop() {
    this.stopping.abort();
  }

  scale(replicas: number) {
    if (replicas !== this.games.replicas) this.api.patch(Fleet, FLEET, { merge: { spec: { replicas } } });
    this.games.replicas = replicas;
  }

  /** The fleet takes a step each second. */
  async pass(ms: number) {
    for (let left = ms; left > 0; left -= SECOND) {
      this.games.endMatches(this.clock.now());
      this.games.reconcile(this.clock.now());
      this.onStep();
      await this.clock.advance(Math.min(left, SECOND));
    }
  }

  startMatchOn(id: string, lastsMs: number) {
    const match = this.games.allocate(this.clock.now(), lastsMs, this.games.hosts.get(id));
    if (!match) throw new Error(`${id} has no Ready server`);
  }

  /** As soon as Kubernetes would say so. */
  silence(id: string, isSilent = true) {
    this.silent[isSilent ? 'add' : 'delete'](id);
    this.api.patch(Node, { name: id }, { merge: { status: this.readiness(isSilent ? 'Unknown' : 'True') } }, 'status');
    if (!isSilent) this.dropEndedOn(id);
  }

  /** What the agent of a silent node says of the servers that have ended. */
  vouchFor(id: string) {
    const merge = { metadata: { annotations: { [AGENT_ANNOTATIONS.finished]: 'true' } } };
    for (const { metadata } of this.endedOn(id)) this.api.patch(GameServer, metadata, { merge });
  }

  lose(id: string, reason = 'Server.InternalError') {
    this.isActOfAws = true;
    this.account.terminate(id, reason);
    this.isActOfAws = false;
  }

  interrupt(id: string) {
    const annotations = { [AGENT_ANNOTATIONS.spotInterruption]: timestampOf(this.clock.now() + 2 * MINUTE) };
    this.api.patch(Node, { name: id }, { merge: { metadata: { annotations }, spec: { unschedulable: true } } });
    this.clock.after(2 * MINUTE, () => this.lose(id, 'Server.SpotInstanceTermination'));
  }

  /** As `restore` leaves them: tagged, with no Node, and listed for the controller to ask. */
  fence(ids: string[]) {
    this.stop();
    for (const id of ids) {
      const machine = this.account.instances.get(id)!;
      machine.Tags = [...machine.Tags!, { Key: FENCED_TAG, Value: 'backup' }];
      this.games.removeHost(id);
      this.api.delete(Node, { name: id });
    }
    this.api.create(ConfigMap, { metadata: FENCE });
    for (const id of ids) this.giveWord(id, {});
    this.start();
  }

  giveWord(id: string, word: Partial<FencedMinion>) {
    const address = this.account.instances.get(id)!.PrivateIpAddress!;
    this.api.patch(ConfigMap, FENCE, { merge: { data: fenceData([[id, { address, ...word }]]) } });
  }

  private addMaster(slot: number, zone: string) {
    const Tags = tagList(inSlot(slot, tagsFor({ name: 'kube-up', tags: {} }, 'master')));
    const { InstanceId: name } = this.account.add({ Tags, Placement: { AvailabilityZone: zone } });
    this.masters.push(name);
    this.api.create(Node, {
      metadata: { name, labels: { [ZONE_LABEL]: zone, [ROLE_TAG]: 'master' } },
      spec: { taints: [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }] },
      status: this.readiness('True'),
    });
  }

  private readiness(status: string) {
    const time = timestampOf(this.clock.now());
    return { conditions: [{ type: 'Ready', status, lastTransitionTime: time, lastHeartbeatTime: time }] };
  }

  private boot(machine: Machine) {
    const { InstanceId: name, InstanceType = '', ClientToken = '' } = machine;
    const fails = this.bootsFail;
    this.faults.set(name, this.gamesFail);
    this.clock.after(BOOT_MS - AGENT_MS, () => {
      const token = { namespace: 'kube-system', name: `bootstrap-token-${joinTokenIdFor(ClientToken)}` };
      if (fails) machine.console = 'E: no such package\nkube-up: boot failed: the packages did not install\n';
      if (fails || machine.endedAt || !this.api.find(Secret, token)) return;
      const [cpu, gib] = sizeOf(InstanceType);
      const status = {
        ...this.readiness('True'),
        allocatable: { cpu: `${cpu}`, memory: `${gib * 900}Mi`, pods: '250' },
      };
      const taints = [{ key: 'node.cloudprovider.kubernetes.io/uninitialized', effect: 'NoSchedule' }];
      this.api.create(Node, { metadata: { name }, spec: { taints }, status });
    });
  }

  private noteNode(before: Node | undefined, node: Node | undefined) {
    const { name } = (node ?? before)!.metadata;
    const agent = {
      namespace: SYSTEM_NAMESPACE,
      name: `agent-${name}`,
      labels: { [AGENT_APP.label]: AGENT_APP.value },
    };
    if (!node) return void (this.api.find(Pod, agent) && this.api.delete(Pod, agent, AT_ONCE), this.dropEndedOn(name));
    const host = this.games.hosts.get(name);
    const reason = drainReasonOf(node);
    const state = reason === 'idle' || reason === 'outdated' ? reason : isCordoned(node) ? 'closed' : 'open';
    if (host) host.state = isNodeReady(node) ? state : 'closed';
    if (!before || isAdmitted(before) || !isAdmitted(node)) return;
    this.clock.after(AGENT_MS, () => {
      if (this.account.instances.get(name)?.endedAt) return;
      this.api.create(Pod, { metadata: agent, spec: { nodeName: name, containers: [] } });
      this.api.patch(Pod, agent, { merge: { status: { containerStatuses: [{ state: { running: {} } }] } } }, 'status');
      if (!this.faults.get(name)) this.games.addHost(name);
      this.api.patch(
        Node,
        { name },
        { merge: { metadata: { annotations: { [AGENT_ANNOTATIONS.serving]: 'bundle' } } } },
      );
    });
  }

  private runTrial({ metadata, spec }: GameServer) {
    const nodeName = spec.template.spec.nodeSelector?.['kubernetes.io/hostname'];
    if (metadata.namespace !== SYSTEM_NAMESPACE || !nodeName) return;
    this.trials.push(nodeName);
    const fault = this.faults.get(nodeName);
    const status = fault ? { state: 'Unhealthy', message: 'The game exited with 139.' } : { state: 'Ready' };
    const enter = (next: object) =>
      this.api.find(GameServer, metadata) &&
      this.api.patch(GameServer, metadata, {
        merge: { metadata: { finalizers: ['pod'] }, status: { ...next, nodeName } },
      });
    this.clock.after(SECOND, () => enter({ state: 'Scheduled' }));
    if (fault !== 'hangs') this.clock.after(SERVER_START_MS, () => enter(status));
  }

  /** As in a real cluster, a deleted server stays until its pod has stopped. */
  private stopTrial({ metadata }: GameServer) {
    if (metadata.namespace !== SYSTEM_NAMESPACE) return;
    const merge = { metadata: { finalizers: null } };
    this.clock.after(
      2 * SECOND,
      () => this.api.find(GameServer, metadata) && this.api.patch(GameServer, metadata, { merge }),
    );
  }

  private noteEnd({ InstanceId }: Machine) {
    const lost = this.games.removeHost(InstanceId);
    if (!this.isActOfAws) this.matchesEnded += lost;
  }

  private endedOn(id: string) {
    return this.api.all(GameServer).filter(({ status }) => status.nodeName === id && status.state === 'Unhealthy');
  }

  private dropEndedOn(id: string) {
    for (const { metadata } of this.endedOn(id))
      for (const kind of [Pod, GameServer])
        if (this.api.find<Pod | GameServer>(kind, metadata)) this.api.delete<Pod | GameServer>(kind, metadata, AT_ONCE);
  }

  private show({ name, host, port }: Server, what: string) {
    const { api } = this;
    const ref = { namespace: FLEET.namespace, name };
    const ownedBy = (kind: string, uid = '') => ({
      ...ref,
      ownerReferences: [{ apiVersion: '', kind, name, uid, controller: true }],
    });
    const enter = (state: string) => api.patch(GameServer, ref, { merge: { status: { state, nodeName: host?.id } } });
    if (what === 'made') {
      const metadata = { ...ownedBy('GameServerSet'), labels: { [LABELS.fleet]: FLEET.name } };
      api.create(GameServer, { metadata, spec: TEMPLATE, status: { state: 'PortAllocation' } } as never);
    } else if (what === 'placed') {
      const containers = [
        { name: 'game', ports: [{ containerPort: 7654, hostPort: FIRST_PORT + port!, protocol: 'UDP' }] },
      ];
      api.create(Pod, {
        metadata: ownedBy('GameServer', enter('Ready').metadata.uid),
        spec: { nodeName: host!.id, containers },
      });
    } else if (what === 'allocated') enter('Allocated');
    else if (host && this.silent.has(host.id) && api.find(Node, { name: host.id })) enter('Unhealthy');
    else {
      if (host) api.delete(Pod, ref, AT_ONCE);
      api.delete(GameServer, ref);
    }
  }
}
