import type { Logger } from 'pino';
import { type Clock, pause, SECOND } from '../../base/clock.js';
import { chunks } from '../../base/collections.js';
import { messageOf } from '../../base/errors.js';
import { ifPresent, type KubeApi, Lease, type View } from '../../kube/index.js';
import { isNodeReady, type Node } from '../../resources/core/index.js';
import { isMinionNode } from '../../resources/index.js';
import { decideReach, NO_VERDICT, OVERDUE_AFTER, UNREACHABLE_AFTER, type Verdict } from './decide.js';
import { type Probe, PROBED_PORTS } from './probe.js';

export interface LivenessOptions {
  readonly api: Pick<KubeApi, 'get'>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly nodes: Pick<View<Node>, 'values'>;
}

/** What we know of one minion. An answer ends its silence. */
interface Target {
  readonly name: string;
  readonly address: string;
  hasEverAnswered: boolean;
  missed: number;
  isAwaited: boolean;
  isVouchedFor: boolean;
  /** Its lease's `renewTime`, as first read in this silence. It is empty if there was no lease. */
  renewedAt?: string;
}

const ROUND_MS = SECOND;
// A round is spread over its second, so that a large cluster's probes do not hold up an allocation.
const PROBES_AT_ONCE = 25;
// A kubelet renews its lease every 10 s.
const ROUNDS_PER_LEASE_READ = 3;
const NODE_LEASES = 'kube-node-lease';

const answered = (): Omit<Target, 'name' | 'address'> => ({
  hasEverAnswered: true,
  missed: 0,
  isAwaited: false,
  isVouchedFor: false,
  renewedAt: undefined,
});

/** Asks each Ready minion for a sign of life every second. Its verdict only steers allocation, and is never stored. */
export class Liveness {
  private targets = new Map<string, Target>();
  private current = NO_VERDICT;

  constructor(private readonly options: LivenessOptions) {}

  get verdict(): Verdict {
    return this.current;
  }

  /** Rejects when the signal aborts, and leaves no verdict behind. */
  async run(probe: Probe, signal: AbortSignal): Promise<never> {
    try {
      for (;;) {
        this.followNodes();
        const batches = this.targets.size > 0 ? chunks([...this.targets.values()], PROBES_AT_ONCE) : [[]];
        for (const batch of batches) {
          for (const target of batch) this.ask(target, probe);
          this.judge();
          await pause(this.options.clock, ROUND_MS / batches.length, signal);
        }
      }
    } finally {
      this.targets = new Map();
      this.current = NO_VERDICT;
    }
  }

  /** For a term's start: asks every minion at once, and takes those that miss this one probe for dead until they answer. */
  async sweep(probe: Probe, signal: AbortSignal): Promise<void> {
    this.followNodes();
    const silent = new Set(this.targets.values());
    const asked = Array.from(silent, async (target) => {
      const { address } = target;
      if ((await probe(address, PROBED_PORTS.kubeProxy)) || (await probe(address, PROBED_PORTS.kubelet)))
        silent.delete(target);
    });
    await Promise.race([Promise.all(asked), pause(this.options.clock, ROUND_MS, signal)]);
    signal.throwIfAborted();
    for (const target of silent) target.missed = Math.max(target.missed, UNREACHABLE_AFTER);
    this.judge();
  }

  private followNodes(): void {
    const targets = new Map<string, Target>();
    for (const node of this.options.nodes.values()) {
      const { name } = node.metadata;
      const address = node.status?.addresses?.find(({ type }) => type === 'InternalIP')?.address;
      if (!address || !isMinionNode(node) || !isNodeReady(node)) continue;
      const known = this.targets.get(name);
      targets.set(name, known?.address === address ? known : { name, address, ...answered(), hasEverAnswered: false });
    }
    this.targets = targets;
  }

  private ask(target: Target, probe: Probe): void {
    if (target.isAwaited) target.missed++;
    target.isAwaited = true;
    // kube-proxy may be restarting, or short of CPU. The kubelet is asked only then, since it logs each probe.
    const ports = target.missed > 0 ? Object.values(PROBED_PORTS) : [PROBED_PORTS.kubeProxy];
    for (const port of ports) {
      void probe(target.address, port).then((hasAnswered) => hasAnswered && Object.assign(target, answered()));
    }
    const isReadDue = target.missed >= OVERDUE_AFTER && (target.missed - OVERDUE_AFTER) % ROUNDS_PER_LEASE_READ === 0;
    if (isReadDue && !target.isVouchedFor && !this.current.isCutOff) void this.readLease(target);
  }

  /** A kubelet that renews its lease lives, whatever stops our probes. */
  private async readLease(target: Target): Promise<void> {
    const { api, log } = this.options;
    try {
      const lease = await ifPresent(api.get(Lease, { namespace: NODE_LEASES, name: target.name }));
      if (target.missed < OVERDUE_AFTER) return;
      const renewedAt = lease?.spec.renewTime ?? '';
      target.renewedAt ??= renewedAt;
      // A simulated Node has no lease, and nothing to probe. A real one may also lack a lease, for its first 10 s.
      target.isVouchedFor = lease ? renewedAt !== target.renewedAt : !target.hasEverAnswered;
      if (target.isVouchedFor)
        log.warn({ node: target.name }, 'The node answers no probe, but Kubernetes vouches for it');
    } catch (error) {
      log.warn({ node: target.name }, messageOf(error));
    }
  }

  private judge(): void {
    const { log } = this.options;
    const [before, after] = [this.current, decideReach([...this.targets.values()])];
    this.current = after;
    if (after.isCutOff && !before.isCutOff)
      log.warn('Hardly any minion answers, so allocation goes by Kubernetes alone');
    for (const node of after.unreachable) {
      if (!before.unreachable.has(node)) log.warn({ node }, 'The node does not answer, so its servers are passed over');
    }
  }
}
