import { EC2Client } from '@aws-sdk/client-ec2';
import { execa } from 'execa';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { foldersFrom } from '../../src/base/folders.js';
import { packagePath } from '../../src/base/package-files.js';
import { KubeClient, readKubeconfig } from '../../src/kube/index.js';
import type { GameServer } from '../../src/resources/index.js';

/** What `--json` promises for up, grow, shrink and status. */
export interface Report {
  name: string;
  region: string;
  endpoint: string;
  kubeconfig: string;
  problems: unknown[];
  nodes: {
    id: string;
    role: 'master' | 'minion';
    state: string;
    privateIp: string;
    publicIp: string;
    podCidr: string;
    ready: boolean;
  }[];
}

interface RunOptions {
  input?: string;
  env?: Record<string, string>;
}

/** A cluster on the local cloud, driven through the built CLI. */
export class LocalCluster {
  readonly home = mkdtempSync(join(tmpdir(), 'kube-up-e2e-'));
  /** These three are set by `up`. */
  report!: Report;
  api!: KubeClient;
  ec2!: EC2Client;

  constructor(readonly name: string) {}

  get env() {
    const cache = foldersFrom(process.env).cache;
    return { KUBE_UP_HOME: this.home, KUBE_UP_CACHE: cache, KUBE_UP_NAME: this.name, KUBE_UP_LOCAL: 'true' };
  }

  /** Starts a command on this cluster. It resolves whatever its exit code. */
  start(args: string[], { input = '', env }: RunOptions = {}) {
    const options = { input, env: { ...this.env, ...env }, cwd: this.home, reject: false };
    return execa(process.execPath, [packagePath('dist', 'cli.js'), ...args], options);
  }

  /** Runs a command that must succeed, and returns its stdout. */
  async run(args: string[], options?: RunOptions) {
    const { exitCode, stdout, stderr } = await this.start(args, options);
    if (exitCode !== 0) throw new Error(`kube-up ${args.join(' ')} exited ${exitCode}:\n${stderr}\n${stdout}`);
    return stdout;
  }

  async json<T = Report>(args: string[], options?: RunOptions) {
    return JSON.parse(await this.run([...args, '--json'], options)) as T;
  }

  /** Runs a shell script in a machine. */
  shell(instanceId: string, script: string) {
    return this.run(['local', 'shell', instanceId, '--', 'bash', '-c', script]);
  }

  async up(flags: string[] = []) {
    this.report = await this.json(['up', '--yes', ...flags]);
    const { kubeconfig, endpoint, region } = this.report;
    this.api = new KubeClient(readKubeconfig(kubeconfig));
    this.ec2 = new EC2Client({ endpoint, region });
  }

  async down() {
    this.api?.close();
    await this.run(['down', '--yes', '--force']);
    await rm(this.home, { recursive: true, force: true });
  }
}

export const minionsOf = ({ nodes }: Report) => nodes.filter(({ role }) => role === 'minion');
export const masterOf = ({ nodes }: Report) => nodes.find(({ role }) => role === 'master')!;

/** From the server, which has it once it is Ready. The kubelet puts it in the pod's status a moment later. */
export const podIpOf = ({ status }: GameServer) => status.addresses!.find(({ type }) => type === 'PodIP')!.address;

/** One cluster for the whole test file. The process id keeps two runs on one host apart. */
export function useLocalCluster(name: string, flags: string[] = []) {
  const cluster = new LocalCluster(`${name}-${process.pid}`);
  beforeAll(() => cluster.up(flags));
  afterAll(() => cluster.down());
  return cluster;
}
