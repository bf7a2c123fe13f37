import { posix } from 'node:path';
import { gzipSync } from 'node:zlib';
import { publicKeyPin } from '../../base/certificates.js';
import { DAY, SECOND } from '../../base/clock.js';
import { UsageError } from '../../base/errors.js';
import { readTemplate } from '../../base/package-files.js';
import { shellQuote } from '../../base/text.js';
import type { Architecture } from '../../config/index.js';
import { JOIN_TOKEN_LIFETIME_MS, joinTokenParts } from './join-token.js';
import type { BootVersions } from './versions.js';

interface NodeBoot {
  readonly versions: BootVersions;
  readonly arch: Architecture;
  readonly nodeCidr: string;
  readonly podCidr: string;
  readonly joinToken: string;
  /** Whether the machine has an instance profile, and so gets the kubelet's ECR credential provider. */
  readonly pullsFromEcr: boolean;
  /** What its balancer dials. Without these it has none, and a master keeps its data on its root disk. */
  readonly masterAddresses?: readonly string[];
}

export interface MasterBoot extends NodeBoot {
  readonly role: 'master';
  readonly serviceCidr: string;
  readonly masterPublicIp: string;
  /** The public half of the operators' client CA. */
  readonly clientCaCert: string;
  /** What it does if its data disk holds no cluster: make one, join the other masters, wait for a backup, or give up. */
  readonly start: 'create' | 'join' | 'restore' | 'fail';
  /** Whether the scheduler and the controller manager hold elections. */
  readonly elects?: boolean;
}

export interface MinionBoot extends NodeBoot {
  readonly role: 'minion';
  readonly masterPrivateIp: string;
  /** The cluster's CA to pin. Only minions that launch beside the master go without. */
  readonly clusterCaCert?: string;
  /** Kubernetes quantities that the kubelet keeps from pods. */
  readonly reservedCpu?: string;
  readonly reservedMemory?: string;
}

export type Boot = MasterBoot | MinionBoot;

const USER_DATA_LIMIT = 16_384;
// A master waits for the CLI to bring its disk or its keys, and a CLI that was stopped may not be back soon.
const MASTER_PATIENCE_MS = DAY;

const API_NAME = 'api.kube-up.internal';
// Among the kubelet's ports, which no game gets.
const BALANCER_PORT = 10251;
/** Each node resolves the name to its own balancer. */
export const API_ENDPOINT = `${API_NAME}:${BALANCER_PORT}`;

const ROLE_PARTS = { master: ['control-plane', 'disk', 'etcd', 'master'], minion: ['minion'] };

const NODE_FILES = [
  'balancer.cfg',
  'cni-ports.sh',
  'cni.conflist',
  'containerd-limits.conf',
  'containerd.toml',
  'ecr-provider.yaml',
  'kube-up-network.service',
  'kubelet.service',
  'masquerade.nft',
  'updates-apt.conf',
  'updates-needrestart.conf',
  'updates-networkd.conf',
  'updates-nftables.conf',
  'veth.link',
];

const ROLE_FILES = {
  master: [
    'certificates.sh',
    'etcd-space.sh',
    'join-token.yaml',
    'kube-up-certificates.service',
    'kube-up-certificates.timer',
    'kube-up-etcd-space.service',
    'receive.sh',
    ...['init', 'cluster', 'kubelet', 'kube-proxy'].map((document) => `kubeadm-${document}.yaml`),
  ],
  minion: ['kubeadm-join.yaml', 'kubelet-minion.yaml'],
};

/** The gzipped boot script, before base64. The same input gives the same bytes, as a repeated launch needs. */
export function renderUserData(boot: Boot): Buffer {
  const userData = gzipSync(renderBootScript(boot), { level: 9 });
  // The header names the system that made it, and a colleague's may differ.
  userData[9] = 3;
  if (userData.length > USER_DATA_LIMIT) {
    throw new UsageError(`The ${boot.role}'s boot script is ${userData.length} bytes; EC2 takes ${USER_DATA_LIMIT}.`, {
      remedy: 'Use shorter settings.',
    });
  }
  return userData;
}

export function renderBootScript(boot: Boot): string {
  const files = [...NODE_FILES, ...ROLE_FILES[boot.role]].map((name) => `boot/files/${name}`);
  return [
    '#!/bin/bash',
    '# Templates read their variables by name, which shellcheck cannot see.',
    '# shellcheck disable=SC2034',
    'set -Eeuo pipefail',
    ...Object.entries(variablesOf(boot)).map(([name, value]) => `${name}=${shellQuote(value)}`),
    templateFunction([...files, 'agent/cni-plugin.sh']),
    ...['common', 'install', 'identity', 'node', ...ROLE_PARTS[boot.role]].map((part) => shellPart(`boot/${part}.sh`)),
    'main\n',
  ].join('\n');
}

function variablesOf(boot: Boot): Record<string, string> {
  const sums = boot.versions.checksums[boot.arch];
  const token = joinTokenParts(boot.joinToken);
  return {
    ARCH: boot.arch,
    KUBERNETES_VERSION: boot.versions.kubernetes,
    KUBEADM_SUM: sums.kubeadm,
    KUBELET_SUM: sums.kubelet,
    KUBECTL_SUM: sums.kubectl,
    PULLS_FROM_ECR: String(boot.pullsFromEcr),
    ECR_PROVIDER_VERSION: boot.versions.ecrProvider,
    ECR_PROVIDER_SUM: sums.ecrProvider,
    NODE_CIDR: boot.nodeCidr,
    POD_CIDR: boot.podCidr,
    MASTER_ADDRESSES: boot.masterAddresses?.join(' ') ?? '',
    API_NAME,
    BALANCER_PORT: String(BALANCER_PORT),
    TOKEN_ID: token.id,
    TOKEN_SECRET: token.secret,
    TOKEN_SECONDS: String(JOIN_TOKEN_LIFETIME_MS / SECOND),
    ...(boot.role === 'master' ? masterVariables(boot) : minionVariables(boot)),
  };
}

function masterVariables(boot: MasterBoot): Record<string, string> {
  return {
    SERVICE_CIDR: boot.serviceCidr,
    MASTER_PUBLIC_IP: boot.masterPublicIp,
    CLIENT_CA: boot.clientCaCert.trim(),
    KUBELET_FLAGS: '',
    API_ENDPOINT: boot.masterAddresses ? API_ENDPOINT : '',
    MORE_PACKAGES: boot.masterAddresses ? 'haproxy socat e2fsprogs' : '',
    RUNTIME: 'runc',
    START: boot.start,
    ELECTS: String(boot.elects ?? false),
    PATIENCE_SECONDS: String(MASTER_PATIENCE_MS / SECOND),
  };
}

function minionVariables(boot: MinionBoot): Record<string, string> {
  const reserved = Object.entries({ cpu: boot.reservedCpu, memory: boot.reservedMemory })
    .filter(([, quantity]) => quantity)
    .map(([resource, quantity]) => `${resource}=${quantity}`);
  return {
    API_ENDPOINT: boot.masterAddresses ? API_ENDPOINT : `${boot.masterPrivateIp}:6443`,
    // crun starts a container in under half of runc's CPU time. The first release's local machines have neither package.
    MORE_PACKAGES: boot.masterAddresses ? 'haproxy crun' : '',
    RUNTIME: boot.masterAddresses ? 'crun' : 'runc',
    CLUSTER_CA_PIN: boot.clusterCaCert ? publicKeyPin(boot.clusterCaCert) : '',
    KUBELET_FLAGS: reserved.length > 0 ? `--system-reserved=${reserved.join(',')}` : '',
  };
}

/** A shell function that prints each of these templates by its file name. */
function templateFunction(paths: readonly string[]): string {
  const cases = paths.map(
    (path) => `${posix.basename(path)}) cat <<'END_OF_TEMPLATE'\n${unixText(path).trimEnd()}\nEND_OF_TEMPLATE\n;;`,
  );
  return ['template() {', 'case $1 in', ...cases, 'esac', '}'].join('\n');
}

// Git on Windows may have checked the templates out with CRLF.
const unixText = (path: string): string => readTemplate(path).replaceAll('\r\n', '\n');

/** Without its comments, for which user-data has no room. Those that shellcheck reads stay. */
export const shellPart = (path: string): string => unixText(path).replace(/^ *# (?!shellcheck source).*\n/gm, '');
