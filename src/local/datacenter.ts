import type { Server } from 'node:http';

/** What the EC2 front asks of the machines and the network behind it. */
export interface Datacenter {
  /** The range that public addresses come from. */
  readonly publicCidr: string;
  /** Without this, a data volume is only a record. */
  readonly disks?: DataDisks;
  /** Resolves once the machine runs. A machine that was stopped boots from its old disk. */
  boot(machine: MachineSpec, disks: readonly DataDisk[]): Promise<void>;
  stop(instanceId: string): Promise<void>;
  reboot(instanceId: string): Promise<void>;
  /** Removes the machine and its root disk, in whatever state it is. Its data disks are then free. */
  destroy(instanceId: string): Promise<void>;
  consoleOutput(instanceId: string): Promise<string>;
  /** Makes the network equal to the records. The front calls this before it answers the call that changed them. */
  setNetwork(network: NetworkState): Promise<void>;
  /** Shows a spot interruption notice in the machine's metadata service. */
  announceInterruption(instanceId: string, at: Date): void;
}

export interface DataDisks {
  /** A machine that does not run is given its disks when it boots. */
  attach(instanceId: string, disk: DataDisk): Promise<void>;
  /** Resolves once the machine has let the disk go. */
  detach(instanceId: string, volumeId: string): Promise<void>;
  erase(volumeId: string): Promise<void>;
}

/** What the machines ask of the front. */
export interface MachinesFront {
  /** Serves only the calls of roles, and no controls. It listens nowhere until it is told to. */
  readonly forMachines: Server;
  /** Nothing, unless the instance runs and has a profile with a role. */
  credentialsOf(instanceId: string): Promise<RoleCredentials | undefined>;
}

export interface RoleCredentials {
  readonly role: string;
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken: string;
  readonly expiration: Date;
}

export interface MachineSpec {
  readonly instanceId: string;
  readonly instanceType: string;
  readonly zone: string;
  readonly privateIp: string;
  /** Its image has a kubelet of the wrong minor baked in, so that its boot fails. */
  readonly hasBadImage?: boolean;
  /** As given to RunInstances, without the base64. It may be gzipped. */
  readonly userData: Buffer;
  readonly metadata: { readonly tokensRequired: boolean; readonly hopLimit: number };
}

/** A volume other than the root. It is blank until a machine writes to it. */
export interface DataDisk {
  readonly volumeId: string;
  readonly device: string;
  readonly sizeGb: number;
}

export interface NetworkState {
  /** Every instance that is pending or running. */
  readonly hosts: readonly NetworkHost[];
  /** Routes to instances. One with no `via` is a blackhole. */
  readonly routes: readonly { readonly destination: string; readonly via?: string }[];
}

export interface NetworkHost {
  readonly instanceId: string;
  readonly privateIp: string;
  readonly publicIp?: string;
  /** Whether its subnet routes to an attached internet gateway. Without that, the public address is dead. */
  readonly hasGateway: boolean;
  /** The private ranges that its subnet has routes to. Its packets for any other machine are dropped. */
  readonly routed: readonly string[];
  readonly sourceDestCheck: boolean;
  /** Its zone, while that is cut off from the other zones, the host and the front. */
  readonly cutOffIn?: string;
  /** The rules of its security groups, with each source group replaced by its members' private addresses. */
  readonly ingress: readonly IngressRule[];
}

export interface IngressRule {
  readonly protocol: 'tcp' | 'udp' | 'icmp' | 'all';
  /** Ports; for ICMP, the type and the code, where -1 is any. */
  readonly from?: number;
  readonly to?: number;
  readonly sources: readonly string[];
}
