import { type ChildProcess, spawn } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, existsSync, openSync } from 'node:fs';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createAuthority, type Identity, issueCertificate } from '../../src/base/certificates.js';
import { DAY, MINUTE } from '../../src/base/clock.js';
import { messageOf } from '../../src/base/errors.js';
import type { KubeObject } from '../../src/base/kube-object.js';
import { lastLines } from '../../src/base/text.js';
import { done, notYet, waitFor } from '../../src/base/wait.js';
import { type Connection, formatKubeconfig, KubeClient } from '../../src/kube/index.js';

/** An address of the tests' own network namespace, for where Kubernetes refuses loopback. */
export const HOST_ADDRESS = '10.254.254.1';

export interface ApiServerOptions {
  scheduler?: boolean;
  /** True runs the garbage collector, namespaces, service accounts, quotas and budgets. A list names the controllers. */
  controllerManager?: boolean | string[];
  /** More flags for kube-apiserver. */
  flags?: string[];
}

export type ApiServer = Awaited<ReturnType<typeof startApiServer>>;

const USUAL_CONTROLLERS = ['garbagecollector', 'namespace', 'serviceaccount', 'resourcequota', 'disruption'];

// A port that the kernel picks is free only for a moment: any connection or listener may get it next. So these lie
// below its range, in a block for each of the test files that run side by side.
const PORTS_PER_BLOCK = 500;
const FIRST_PORT = 12_000 + (Number(process.env.VITEST_POOL_ID ?? process.pid) % 40) * PORTS_PER_BLOCK;
let portsTried = 0;

/** A port that stays free until its program listens, and through that program's restarts. */
export async function freePort() {
  for (let tries = 0; tries < PORTS_PER_BLOCK; tries++) {
    const port = FIRST_PORT + (portsTried++ % PORTS_PER_BLOCK);
    const probe = createServer().listen(port);
    if (!(await once(probe, 'listening').catch(() => false))) continue;
    await once(probe.close(), 'close');
    return port;
  }
  throw new Error(`None of the ${PORTS_PER_BLOCK} ports from ${FIRST_PORT} is free`);
}

/** Real etcd and kube-apiserver, with RBAC and the aggregation layer. Pods need no service account to exist. */
export async function startApiServer({ scheduler, controllerManager, flags = [] }: ApiServerOptions = {}) {
  const folder = await mkdtemp(join(tmpdir(), 'kube-up-api-'));
  const programs = new Programs(folder);
  const { authority, frontProxy, adminIdentity, certificateFlags } = await writeCertificates(folder);
  const port = await freePort();
  const etcd = `unix://etcd:${port}`;
  const anonymous = { server: `https://127.0.0.1:${port}`, ca: authority.cert };
  const connection: Connection = { ...anonymous, ...adminIdentity };
  const admin = new KubeClient(connection);
  const clients = [admin];

  async function writeKubeconfig(name: string, as: Connection) {
    const path = join(folder, `${name}.kubeconfig`);
    await writeFile(path, formatKubeconfig(name, as));
    return path;
  }

  async function start() {
    programs.start('kube-apiserver', [
      `--etcd-servers=${etcd}`,
      `--secure-port=${port}`,
      `--advertise-address=${HOST_ADDRESS}`,
      '--service-cluster-ip-range=10.96.0.0/16',
      '--service-account-issuer=https://kubernetes.default.svc',
      '--authorization-mode=Node,RBAC',
      '--disable-admission-plugins=ServiceAccount',
      '--endpoint-reconciler-type=none',
      '--enable-aggregator-routing',
      '--allow-privileged',
      ...certificateFlags,
      ...flags,
    ]);
    await waitFor('the API server to be ready', { everyMs: 100, withinMs: 2.5 * MINUTE }, async () => {
      await programs.expectRunning();
      try {
        await admin.text({ path: '/readyz' });
        return done(await admin.text({ path: '/api/v1/namespaces/default' }));
      } catch (error) {
        return notYet(messageOf(error));
      }
    });
  }

  /** A service account's connection. A token bound to a pod also carries the name of that pod's node. */
  async function connectionFor(namespace: string, serviceAccount: string, boundTo?: KubeObject): Promise<Connection> {
    const boundObjectRef = boundTo && { apiVersion: 'v1', kind: boundTo.kind, name: boundTo.metadata.name };
    const { status } = await admin.request<{ status: { token: string } }>({
      method: 'POST',
      path: `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccount}/token`,
      body: { spec: { boundObjectRef } },
    });
    return { ...anonymous, token: status.token };
  }

  async function close() {
    for (const client of clients) client.close();
    await programs.stopAll();
    await rm(folder, { recursive: true, force: true });
  }

  const kubeconfig = await writeKubeconfig('admin', connection);
  try {
    const peers = `unix://etcd-peer:${port}`;
    programs.start('etcd', [
      '--data-dir=etcd-data',
      '--unsafe-no-fsync',
      `--listen-client-urls=${etcd}`,
      `--advertise-client-urls=${etcd}`,
      `--listen-peer-urls=${peers}`,
      `--initial-advertise-peer-urls=${peers}`,
      `--initial-cluster=default=${peers}`,
    ]);
    await waitFor('etcd to listen', { everyMs: 20, withinMs: MINUTE }, async () => {
      await programs.expectRunning();
      return existsSync(join(folder, `etcd:${port}`)) ? done(true) : notYet('no socket');
    });
    await start();
  } catch (error) {
    await close();
    throw error;
  }
  const common = [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0'];
  const unthrottled = ['--kube-api-qps=1000', '--kube-api-burst=1000'];
  if (scheduler) programs.start('kube-scheduler', [...common, ...unthrottled]);
  if (controllerManager) {
    const controllers = controllerManager === true ? USUAL_CONTROLLERS : controllerManager;
    programs.start('kube-controller-manager', [...common, ...unthrottled, `--controllers=${controllers.join()}`]);
  }

  return {
    admin,
    connection,
    /** The path of the admin's kubeconfig. */
    kubeconfig,
    /** Signs the certificates of the server and its clients. */
    authority,
    /** Signs the certificate with which the API server calls an aggregated API. */
    frontProxyAuthority: frontProxy,
    /** Whatever else is started here ends with the server. */
    programs,
    connectionFor,
    async clientFor(...account: Parameters<typeof connectionFor>) {
      const client = new KubeClient(await connectionFor(...account));
      clients.push(client);
      return client;
    },
    async kubeconfigFor(...account: Parameters<typeof connectionFor>) {
      return writeKubeconfig(
        `${account[1]}-${account[2]?.metadata.name ?? account[0]}`,
        await connectionFor(...account),
      );
    },
    /** Kills the API server. etcd keeps its data. */
    stopApiServer: () => programs.stop('kube-apiserver'),
    startApiServer: start,
    close,
  };
}

async function writeCertificates(folder: string) {
  const validity = { now: Date.now(), lifetimeMs: DAY };
  const authority = await createAuthority('kubernetes', validity);
  const frontProxy = await createAuthority('front-proxy-ca', validity);
  const client = (issuer: Identity, commonName: string, organizations?: string[]) =>
    issueCertificate(issuer, { ...validity, usage: 'client', commonName, organizations });
  const hosts = ['127.0.0.1', 'localhost', 'kubernetes', HOST_ADDRESS];
  const serving = await issueCertificate(authority, { ...validity, usage: 'server', commonName: 'apiserver', hosts });
  const proxyClient = await client(frontProxy, 'front-proxy-client');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const tokenKey = privateKey.export({ type: 'sec1', format: 'pem' });
  const files = Object.entries({
    'client-ca-file': authority.cert,
    'tls-cert-file': serving.cert,
    'tls-private-key-file': serving.key,
    'requestheader-client-ca-file': frontProxy.cert,
    'proxy-client-cert-file': proxyClient.cert,
    'proxy-client-key-file': proxyClient.key,
    'service-account-key-file': tokenKey,
    'service-account-signing-key-file': tokenKey,
  });
  await Promise.all(files.map(([flag, pem]) => writeFile(join(folder, flag), pem)));
  const certificateFlags = [
    ...files.map(([flag]) => `--${flag}=${join(folder, flag)}`),
    '--requestheader-allowed-names=front-proxy-client',
    '--requestheader-username-headers=X-Remote-User',
    '--requestheader-group-headers=X-Remote-Group',
    '--requestheader-extra-headers-prefix=X-Remote-Extra-',
  ];
  const adminIdentity = await client(authority, 'admin', ['system:masters']);
  return { authority, frontProxy, adminIdentity, certificateFlags };
}

/** Child processes that log to a folder, and die with the test's own process. */
class Programs {
  private readonly children = new Map<string, ChildProcess>();

  constructor(readonly folder: string) {}

  start(name: string, args: string[], program = name) {
    const log = openSync(join(this.folder, `${name}.log`), 'a');
    const command = ['--pdeathsig', 'KILL', program, ...args];
    this.children.set(name, spawn('setpriv', command, { cwd: this.folder, stdio: ['ignore', log, log] }));
    closeSync(log);
  }

  pidOf(name: string) {
    return this.children.get(name)?.pid;
  }

  async expectRunning() {
    for (const [name, child] of this.children) {
      if (child.exitCode === null) continue;
      const log = await readFile(join(this.folder, `${name}.log`), 'utf8');
      throw new Error(`${name} exited with ${child.exitCode}:\n${lastLines(log, 15)}`);
    }
  }

  async stop(name: string, signal: NodeJS.Signals = 'SIGKILL') {
    const child = this.children.get(name);
    this.children.delete(name);
    if (child?.kill(signal)) await once(child, 'exit');
  }

  async stopAll() {
    await Promise.all([...this.children.keys()].map((name) => this.stop(name)));
  }
}
