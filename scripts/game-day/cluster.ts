import type { EC2 } from '@aws-sdk/client-ec2';
import { execa } from 'execa';
import { appendFileSync } from 'node:fs';
import { cp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { MINUTE } from '../../src/base/clock.js';
import { packagePath } from '../../src/base/package-files.js';
import { lastLines } from '../../src/base/text.js';
import { runningRecord } from '../../src/local/clouds.js';
import { snapshotOf } from '../../test/support/cloud-snapshot.js';
import { clientsFor } from '../../test/support/cloud.js';
import { watchLeftovers } from '../../test/support/leftovers.js';
import type { Report } from '../../test/support/local-cluster.js';

export const COMMAND_MS = 15 * MINUTE;

/** A local cluster, driven through a copy of the built package, which an upgrade may change. */
export class Cluster {
  readonly home: string;
  private readonly release: string;
  /** From the last `up` or `restore`. */
  report!: Report;

  constructor(readonly name: string) {
    this.home = join(tmpdir(), `kube-up-${name}`);
    this.release = join(this.home, 'release');
  }

  get ec2(): EC2 {
    return clientsFor(this.report.endpoint).ec2;
  }

  async copyRelease(): Promise<void> {
    for (const part of ['package.json', 'dist', 'templates']) {
      await cp(packagePath(part), join(this.release, part), { recursive: true });
    }
  }

  /** Gives the controller and the agent new hashes, which is all that makes a release new to a cluster. */
  async makeNextRelease(): Promise<void> {
    for (const program of ['controller', 'agent']) {
      const bundle = join(this.release, 'dist', 'bundles', `${program}.mjs.gz`);
      await writeFile(bundle, gzipSync(`${gunzipSync(await readFile(bundle)).toString()}\n// ${Date.now()}`));
    }
  }

  /** Runs a command that must succeed, and returns its stdout. */
  async run(words: readonly string[], onProgress?: (text: string) => void, env = {}): Promise<string> {
    const command = execa(process.execPath, [join(this.release, 'dist', 'cli.js'), ...words], {
      env: { KUBE_UP_HOME: this.home, KUBE_UP_NAME: this.name, KUBE_UP_LOCAL: 'true', ...env },
      cwd: this.home,
      input: '',
      reject: false,
      timeout: COMMAND_MS,
    });
    command.stderr.on('data', (bytes: Buffer) => {
      appendFileSync(join(this.home, 'commands.log'), bytes);
      onProgress?.(bytes.toString());
    });
    const { failed, stdout, stderr } = await command;
    if (failed) throw new Error(`kube-up ${words.join(' ')} failed:\n${lastLines(stderr, 20)}\n${stdout}`);
    return stdout;
  }

  async json<T>(...words: string[]): Promise<T> {
    return JSON.parse(await this.run([...words, '--json'])) as T;
  }

  async up(...flags: string[]): Promise<void> {
    this.report = await this.json('up', '--yes', ...flags);
  }

  async restore(backup: string): Promise<void> {
    this.report = await this.json('restore', backup, '--yes');
  }

  shell(machine: string, script: string): Promise<string> {
    return this.run(['local', 'shell', machine, '--', 'bash', '-c', script]);
  }

  /** Takes the cluster down as on AWS, then removes the cloud. Returns what each left behind. */
  async downAndList(): Promise<string[]> {
    const { endpoint, region } = this.report;
    const record = await runningRecord(this.name, { KUBE_UP_HOME: this.home });
    if (!record) throw new Error('The local cloud has stopped.');
    const leftOnHost = await watchLeftovers(record);
    const { ec2, ssm, iam } = clientsFor(endpoint);
    const ours = async (): Promise<string[]> =>
      Object.entries(await snapshotOf(ec2, ssm, iam)).flatMap(([kind, items]) => {
        const isBilled = ['instances', 'volumes', 'addresses'].includes(kind);
        return items
          .map((item) => `${kind}: ${JSON.stringify(item)}`)
          .filter((it) => isBilled || it.includes(this.name));
      });
    if ((await ours()).length === 0) throw new Error('The account shows nothing of the cluster even before `down`.');
    const asOnAws = { KUBE_UP_LOCAL: 'false' };
    await this.run(['down', '--yes', '--force', '--endpoint', endpoint, '--region', region], undefined, asOnAws);
    const inAccount = await ours();
    await this.remove();
    const onHost = Object.entries(await leftOnHost()).filter(([, items]) => items.length > 0);
    return [...inAccount, ...onHost.map(([kind, items]) => `${kind}: ${JSON.stringify(items)}`)];
  }

  async remove(): Promise<void> {
    await this.run(['down', '--yes', '--force']);
  }

  async removeHome(): Promise<void> {
    await rm(this.home, { recursive: true, force: true });
  }
}
