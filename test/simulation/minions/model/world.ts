// The datacenter behind the EC2 front, with the cluster that its machines make.
import type { Identity } from '../../../../src/base/certificates.js';
import { type Clock, pause, SECOND } from '../../../../src/base/clock.js';
import type { Datacenter, MachineSpec, NetworkState } from '../../../../src/local/datacenter.js';
import type { TestCloud } from '../../../support/cloud.js';
import { ApiServer, type Listener } from './api-server.js';
import { Cluster, type Traits } from './cluster.js';
import { controllerRules } from './controller.js';
import { machineRules } from './kubelet.js';
import { Machine } from './machine.js';
import { Rules } from './rules.js';
import { type PodListener, ScalerPod } from './scaler-pod.js';

const PENDING_MS = 2 * SECOND;
const HALT_MS = 2 * SECOND;

export class World extends Cluster implements Datacenter {
  /** The commands dial the master, so these are loopback's. Test files that run side by side each have their own. */
  readonly publicCidr = `127.78.${process.env.VITEST_POOL_ID ?? 0}.0/24`;
  network: NetworkState = { hosts: [], routes: [] };
  /** How many of the next minions will fail to boot. */
  failingBoots = 0;
  /** How many of them will boot, and then start no game. */
  failingHosts = 0;
  readonly rules: Rules;
  readonly scaler: ScalerPod;
  private readonly server: ApiServer;
  private listening?: Promise<() => void>;

  constructor(
    clock: Clock,
    traits: Traits,
    private readonly authority: Identity,
    cloud: TestCloud,
    private readonly listener: Listener & PodListener & { readonly onLaunch: () => void },
  ) {
    super(clock, traits);
    const all = () => [
      ...this.machines.flatMap((one) => [...machineRules(this, one)]),
      ...controllerRules(this),
      ...this.scaler.rules(),
    ];
    this.rules = new Rules(clock, all, listener.onAct);
    const onWrite = (action: string) => {
      this.rules.apply();
      listener.onWrite(action);
    };
    this.server = new ApiServer(this, authority, { ...listener, onWrite });
    this.scaler = new ScalerPod(this, cloud, { ...listener, onWrite }, () => this.rules.apply());
  }

  async boot(spec: MachineSpec) {
    const machine = this.machine(spec.instanceId) ?? this.add(spec);
    machine.power = 'pending';
    const address = machine.variable('MASTER_PUBLIC_IP');
    if (address) machine.console = `kube-up: cluster-ca ${Buffer.from(this.authority.cert).toString('base64')}\n`;
    await Promise.all([
      pause(this.clock, PENDING_MS),
      address ? (this.listening ??= this.server.listen(address)) : machine.makeCertificateRequest(),
    ]);
    if (machine.power !== 'pending') return;
    Object.assign(machine, { power: 'running', runningSince: this.clock.now() });
    this.rules.apply();
  }

  stop(id: string) {
    const machine = this.machine(id)!;
    machine.games.clear();
    Object.assign(machine, { power: 'stopped', kubelet: 'well', hasAgent: false, hasReported: false });
    this.rules.apply();
    return pause(this.clock, this.traits.stopMs ?? HALT_MS);
  }

  /** Its games stay listed, for the referee to see what was lost. */
  destroy(id: string) {
    const machine = this.machine(id);
    if (machine) machine.power = 'terminated';
    this.rules.apply();
    return pause(this.clock, HALT_MS);
  }

  reboot = () => Promise.reject(new Error('No history reboots a machine'));

  consoleOutput = async (id: string) => {
    const machine = this.machine(id);
    return machine && machine.boot !== 'under way' ? machine.console : '';
  };

  setNetwork = async (network: NetworkState) => void (this.network = network);

  announceInterruption(id: string, at: Date) {
    this.machine(id)!.spotNoticeFor = at.getTime();
  }

  async close() {
    await this.scaler.close();
    (await this.listening)?.();
  }

  private add(spec: MachineSpec) {
    const machine = new Machine(spec, this.clock.now());
    if (!machine.isMaster && this.failingBoots > 0) {
      this.failingBoots--;
      machine.failsToBoot = machine.wasTroubled = true;
    }
    if (spec.hasBadImage) machine.failsToBoot = machine.wasTroubled = true;
    if (!machine.isMaster && this.failingHosts > 0) {
      this.failingHosts--;
      machine.hostsNoGame = machine.wasTroubled = true;
    }
    this.machines.push(machine);
    this.listener.onLaunch();
    return machine;
  }
}
