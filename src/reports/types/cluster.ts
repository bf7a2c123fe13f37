// A cluster as it stands.
import type { ClusterLink, FleetReport } from './games.js';

/** Machines boot on `aws` and `local`. An `emulator` only keeps records. */
type TargetKind = 'aws' | 'local' | 'emulator';

/** Where a command acted. */
export interface Place {
  readonly name: string;
  readonly region: string;
  readonly account: string;
  /** The address of the EC2 and SSM APIs, unless they are AWS's own. */
  readonly endpoint: string | null;
  readonly target: TargetKind;
  /** The profile that signs, but only if the environment also has keys. */
  readonly profile?: string;
}

export interface NodeReport {
  /** The instance's id, which is also its Node's name. */
  readonly id: string;
  readonly role: 'master' | 'minion';
  readonly group: string | null;
  /** As EC2 has it, such as `pending`, `running` or `stopped`. */
  readonly state: string;
  readonly instanceType: string;
  readonly spot: boolean;
  readonly zone: string | null;
  readonly privateIp: string | null;
  readonly publicIp: string | null;
  readonly podCidr: string | null;
  /** Whether its Node is Ready. Never true on an emulator. */
  readonly ready: boolean;
  /** The same, but `Unknown` for a running machine while the cluster cannot be asked. */
  readonly readiness: 'Ready' | 'NotReady' | 'Unknown';
  /** Whether a `shrink` or the scaler has chosen it or `up` or `replace` has replaced it, and it has yet to be removed. */
  readonly draining: boolean;
  /** Whether it is a minion from before a `restore`, which has no Node and is kept until its matches have ended. */
  readonly fenced: boolean;
  /** How it differs from a new machine, such as `t3.medium, not c7i.large`. None means that it is up to date. */
  readonly outdated: readonly string[];
}

export interface Problem {
  /** The kind of problem, for programs, such as `route-missing`. */
  readonly code: string;
  /** The id or name of what has it. */
  readonly subject: string;
  readonly message: string;
  readonly remedy: string;
  /** The end of the machine's console log if it has not joined, or of a server's log if its fleet fails to start. */
  readonly output?: string;
}

export interface GroupReport {
  readonly name: string;
  /** How many minions it should have. In a group that scales itself, the fewest. */
  readonly size: number;
  /** Only in a group that scales itself. */
  readonly scaling?: GroupScaling;
}

/** `needed` and `reason` are null until the scaler has reported on these limits. */
export interface GroupScaling {
  readonly min: number;
  readonly max: number;
  /** How many minions its servers, its pods and its spare room would fill. */
  readonly needed: number | null;
  /** Why it has the size that it has, such as `it is at its limit`. */
  readonly reason: string | null;
}

/** One thing that the scaler did. */
export interface ScalerDecision {
  /** RFC 3339. */
  readonly at: string;
  readonly group: string | null;
  /** `launch`, `take-back`, `drain`, `terminate`, `mend`, `give-up` or `avoid-type`. */
  readonly action: string;
  /** One word, such as `demand`, `idle`, `spot`, `outdated` or `max-age`. */
  readonly reason: string;
  readonly message: string;
}

/** What peering, routes and rules of your own refer to. An id is null while its resource is missing. */
export interface NetworkReport {
  readonly vpcId: string | null;
  /** False if the VPC and its gateway were there before, and outlast the cluster. */
  readonly ownsVpc: boolean;
  readonly gatewayId: string | null;
  readonly routeTableId: string | null;
  /** Those for machines, starting with the first zone's. */
  readonly subnets: readonly { readonly id: string; readonly zone: string; readonly cidr: string | null }[];
  readonly masterSecurityGroupId: string | null;
  readonly minionSecurityGroupId: string | null;
  readonly vpcCidr: string;
  /** Other hosts see a game's traffic come from here. */
  readonly nodeCidr: string;
  readonly podCidr: string;
  readonly serviceCidr: string;
}

/** One place where the ping service answers. It lasts until `down`. */
export interface PingAddress {
  readonly address: string;
  readonly udpPort: number;
  readonly url: string;
}

export interface ClusterReport extends Place {
  /** False if the region holds nothing of a cluster with this name. */
  readonly exists: boolean;
  readonly zone: string | null;
  /** All of them, starting with `zone`. */
  readonly zones: readonly string[];
  readonly kubernetesVersion: string | null;
  /** The URL of the Kubernetes API, once it has answered. */
  readonly apiServer: string | null;
  /** The path of a kubeconfig file, once the Kubernetes API has answered. */
  readonly kubeconfig: string | null;
  /** Null without the cluster's records, and so through a kubeconfig. */
  readonly network: NetworkReport | null;
  readonly groups: readonly GroupReport[];
  /** The scaler's latest, oldest first. Only in a cluster that has a scaler. */
  readonly decisions?: readonly ScalerDecision[];
  /** One for each master. Only while the ping service is on. */
  readonly ping?: readonly PingAddress[];
  /** The masters, then the minions by group and id. */
  readonly nodes: readonly NodeReport[];
  readonly problems: readonly Problem[];
}

export interface ClusterSummary {
  readonly name: string;
  readonly region: string;
  /** The master's state in EC2, or `missing`. */
  readonly master: string;
  readonly minions: number;
}

/** The counts are null on a master and a fenced minion, and when the Kubernetes API does not answer. */
export interface NodeStatus extends NodeReport {
  readonly servers: number | null;
  readonly matches: number | null;
  /** In the default port range. 0 on a node that takes no new server. */
  readonly freePorts: number | null;
  /** In thousandths of a CPU: what the Node offers to pods, less their requests. These two are given for a master too. */
  readonly freeCpuMillis: number | null;
  readonly freeMemoryBytes: number | null;
}

export interface StatusReport extends ClusterReport {
  readonly nodes: readonly NodeStatus[];
  readonly fleets: readonly FleetReport[];
  /** With a kubeconfig, it lacks the incoming ones. */
  readonly links: readonly ClusterLink[];
  /** In the whole cluster. Null when the Kubernetes API does not answer. */
  readonly matches: number | null;
  /** Only with a kubeconfig: what it does not show. */
  readonly unseen?: readonly string[];
}
