// How each controller is installed and started. Nothing else in the benchmark knows which of them runs.
import { copyFile, mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { parse } from 'yaml';
import { createAuthority, issueCertificate } from '../../../src/base/certificates.js';
import { DAY, systemClock } from '../../../src/base/clock.js';
import type { KubeObject } from '../../../src/base/kube-object.js';
import { applyInOrder } from '../../../src/install/apply.js';
import { baseObjects } from '../../../src/install/objects.js';
import { lookAtKinds } from '../../../src/install/readiness.js';
import { waitOnCluster } from '../../../src/kube/index.js';
import { CONTROLLER_NAME, SYSTEM_NAMESPACE } from '../../../src/resources/index.js';
import { type ApiServer, HOST_ADDRESS } from '../../../test/support/api-server.js';

export interface Contender {
  readonly name: string;
  /** Its names among the API server's programs. */
  readonly programs: readonly string[];
  /** The namespace and name of its service account. */
  readonly account: readonly [string, string];
  /** It only grows a fleet. */
  readonly isBare?: boolean;
  start(server: ApiServer, kubeconfig: string): Promise<void>;
  /** Restarts what allocates, so that it no longer waits to gather a batch. */
  stopBatching?(server: ApiServer, kubeconfig: string): Promise<void>;
}

const CLI = resolve(import.meta.dirname, '../../../dist/cli.js');

export function kubeUp(nodeFlags: readonly string[] = []): Contender {
  return {
    name: 'kube-up',
    programs: ['controller'],
    account: [SYSTEM_NAMESPACE, CONTROLLER_NAME],
    start({ programs }, kubeconfig) {
      const command = [...nodeFlags, CLI, 'controller', '--kubeconfig', kubeconfig, '--install'];
      return Promise.resolve(programs.start('controller', command, process.execPath));
    },
  };
}

/** Our kinds with no admission, and a client that makes only the writes that our controller makes. */
export const bareClient: Contender = {
  name: 'Bare client',
  programs: ['client'],
  account: ['bare', 'client'],
  isBare: true,
  async start({ admin, programs }, kubeconfig) {
    const kinds = baseObjects().filter(({ kind }) => kind === 'CustomResourceDefinition' || kind === 'PriorityClass');
    await applyInOrder(admin, kinds);
    await waitOnCluster('the new kinds to be served', { clock: systemClock }, () => lookAtKinds(admin));
    const command = [...process.execArgv, join(import.meta.dirname, 'bare-client.ts'), kubeconfig];
    programs.start('client', command, process.execPath);
  },
};

const SERVICE = { namespace: 'agones-system', name: 'agones-controller-service' };
const WEBHOOK_PORT = 8081;
const WANTED_KINDS = /^kind: (CustomResourceDefinition|APIService|\w+WebhookConfiguration)$/m;

// The Helm chart's settings, which are above the programs' own defaults. Left to itself, each program would ask a
// metadata address which cloud this is.
const COMMON_FLAGS = [
  '--cloud-product=generic',
  '--num-workers=100',
  '--api-server-qps=400',
  '--api-server-qps-burst=500',
];

function serviceObjects(): object[] {
  const slice = {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { ...SERVICE, labels: { 'kubernetes.io/service-name': SERVICE.name } },
    addressType: 'IPv4',
    endpoints: [{ addresses: [HOST_ADDRESS], conditions: { ready: true } }],
    ports: [{ name: 'tls', port: WEBHOOK_PORT }],
  };
  const ports = [{ name: 'tls', port: 443, targetPort: WEBHOOK_PORT }];
  return [{ apiVersion: 'v1', kind: 'Service', metadata: SERVICE, spec: { ports } }, slice];
}

/** `folder` holds Agones's `controller`, `extensions` and `install.yaml`. `tuning` overrides its controller's flags. */
export async function agones(folder: string, tuning: readonly string[]): Promise<Contender> {
  const validity = { now: Date.now(), lifetimeMs: DAY };
  const authority = await createAuthority('agones', validity);
  const host = `${SERVICE.name}.${SERVICE.namespace}.svc`;
  const identity = await issueCertificate(authority, { ...validity, usage: 'server', commonName: host, hosts: [host] });
  const caBundle = Buffer.from(authority.cert).toString('base64');
  const withOurAuthority = (key: unknown, value: unknown): unknown =>
    key === 'caBundle' && typeof value === 'string' ? caBundle : value;
  const published = (await readFile(join(folder, 'install.yaml'), 'utf8'))
    .split(/^---$/m)
    .filter((document) => WANTED_KINDS.test(document))
    .map((document) => parse(document, withOurAuthority) as KubeObject);

  /** `extensions` insists on a folder /certs, so it gets a root of its own, where it must also find its own path. */
  async function furnish(root: string): Promise<void> {
    await Promise.all(['certs', 'proc/self'].map((path) => mkdir(join(root, path), { recursive: true })));
    await writeFile(join(root, 'certs/server.crt'), identity.cert);
    await writeFile(join(root, 'certs/server.key'), identity.key);
    await copyFile(join(folder, 'extensions'), join(root, 'extensions'));
    await symlink('/extensions', join(root, 'proc/self/exe'));
  }

  function runExtensions({ programs }: ApiServer, kubeconfig: string, batchWait: string): void {
    const files = [
      `--kubeconfig=/${basename(kubeconfig)}`,
      '--cert-file=/certs/server.crt',
      '--key-file=/certs/server.key',
    ];
    const flags = ['--http-port=8082', `--webhook-port=${WEBHOOK_PORT}`, `--allocation-batch-wait-time=${batchWait}`];
    programs.start(
      'extensions',
      [`--root=${programs.folder}`, '/extensions', ...COMMON_FLAGS, ...files, ...flags],
      'unshare',
    );
  }

  return {
    name: 'Agones',
    programs: ['controller', 'extensions'],
    account: [SERVICE.namespace, 'agones-controller'],
    async start(server, kubeconfig) {
      await furnish(server.programs.folder);
      for (const object of [...serviceObjects(), ...published] as KubeObject[]) {
        const { apiVersion = '', kind = '', metadata } = object;
        const namespaced = metadata.namespace !== undefined;
        await server.admin.create({ apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced }, object);
      }
      runExtensions(server, kubeconfig, '500ms');
      const flags = [...COMMON_FLAGS, `--kubeconfig=${kubeconfig}`, '--min-port=7000', '--max-port=8000'];
      server.programs.start('controller', [...flags, ...tuning], resolve(folder, 'controller'));
    },
    async stopBatching(server, kubeconfig) {
      await server.programs.stop('extensions');
      runExtensions(server, kubeconfig, '1ms');
    },
  };
}
