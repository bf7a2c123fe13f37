// A cluster that the first release's build made, with a player in a match, and both CLIs.
import { execa } from 'execa';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { cp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { MINUTE } from '../../../src/base/clock.js';
import { packagePath } from '../../../src/base/package-files.js';
import { KubeClient, readKubeconfig } from '../../../src/kube/index.js';
import { runningRecord } from '../../../src/local/clouds.js';
import { removeCloud, startCloud } from '../../../src/local/index.js';
import type { GameServer } from '../../../src/resources/index.js';
import { clientsFor, REGION } from '../../support/cloud.js';
import { type Snapshot, snapshotOf } from '../../support/cloud-snapshot.js';
import { FIRST_RELEASE } from '../../support/first-release-build.js';
import { NOTHING, watchLeftovers } from '../../support/leftovers.js';
import { contextFor } from '../../support/local-cloud.js';
import type { Report } from '../../support/local-cluster.js';
import { keepPlaying } from '../../support/player.js';
import { type PolicyGate, startPolicyGate } from '../../support/policy-gate.js';
import { insist, throughApi } from '../matchmaker.js';
import { brokenPromises, RELEASED_COMMANDS, RELEASED_POLICY } from './interfaces.js';

/** Both releases' `up` gets these. */
export const SETTINGS =
  '--example --minions 1 --port-range 7000-7019 --port-ranges voice=9000-9009 --reserved-ports 7010 ' +
  '--allocator-cidr 0.0.0.0/0 --tags team=games';

// The check of the vCPU quota asks before a launch, and does without an answer.
const MAY_BE_REFUSED = ['servicequotas:GetServiceQuota'];

/** The first two are today's local cloud, which stands in for AWS. */
export type Where = 'under the released policy' | 'with every right' | 'on its own local cloud';

interface RunOptions {
  readonly input?: string;
  readonly exitCode?: number;
  /** The folder of the package whose CLI runs. */
  readonly release?: string;
}

export class FirstReleaseCluster {
  readonly home = mkdtempSync(join(tmpdir(), 'kube-up-first-'));
  private readonly context = contextFor(this.home);
  /** What each command is told of the cloud. */
  target: { local: true } | { endpoint: string } = { local: true };
  gate?: PolicyGate;
  /** These are set by `start`. */
  report!: Report;
  api!: KubeClient;
  match!: GameServer;
  /** The matchmaker's certificate and the kubeconfig are the first release's. */
  readonly matchmaker = join(this.home, 'matchmaker');
  private leave?: () => Promise<string>;
  private account?: { look: () => Promise<Snapshot>; atFirst: Snapshot };

  constructor(
    readonly name: string,
    private readonly where: Where,
  ) {}

  /** Runs Node as this user. It resolves whatever the exit code. */
  node(args: string[], input = '') {
    const env = {
      ...this.context.env,
      ...{ HOME: this.home, KUBE_UP_NAME: this.name, AWS_REGION: REGION, AWS_EC2_METADATA_DISABLED: 'true' },
      ...{ AWS_ACCESS_KEY_ID: 'testing', AWS_SECRET_ACCESS_KEY: 'testing' },
      ...('local' in this.target ? { KUBE_UP_LOCAL: 'true' } : { AWS_ENDPOINT_URL: this.target.endpoint }),
    };
    return execa(process.execPath, args, { env, extendEnv: false, cwd: this.home, input, reject: false });
  }

  private cli(words: string, { release = packagePath(), input }: RunOptions = {}) {
    return this.node([join(release, 'dist', 'cli.js'), ...words.split(' ')], input);
  }

  /** Runs today's CLI, unless it is given a `release`, and expects an exit code of 0, unless it is given another. */
  async run(words: string, options: RunOptions = {}) {
    const result = await this.cli(words, options);
    expect(result.exitCode, `kube-up ${words}\n${result.stderr}\n${result.stdout}`).toBe(options.exitCode ?? 0);
    return result;
  }

  /** The same with `--json`, whose output must have the released shape. */
  async json<T = Report>(words: string, options?: RunOptions) {
    return parse<T>(words, (await this.run(`${words} --json`, options)).stdout);
  }

  /** For a command that runs until Ctrl-C: gives `work` its first object, and then stops it. */
  async whileRunning<T>(words: string, work: (first: T) => unknown) {
    const running = this.cli(`${words} --json`);
    try {
      const lines = once(createInterface(running.stdout), 'line', { signal: AbortSignal.timeout(2 * MINUTE) });
      const ended = running.then(({ stderr }) => Promise.reject(new Error(`kube-up ${words} ended:\n${stderr}`)));
      await work(parse<T>(words, (await Promise.race([lines, ended]))[0] as string));
    } finally {
      running.kill('SIGINT');
    }
    expect((await running).exitCode).toBe(0);
  }

  async start() {
    // The first release's daemon goes on reading its package's files, and a user upgrades those in place.
    const installed = join(this.home, 'package');
    const install = async (release: string) => {
      await rm(installed, { recursive: true, force: true });
      for (const part of ['package.json', 'dist', 'templates'])
        await cp(join(release, part), join(installed, part), { recursive: true });
    };
    if (this.where !== 'on its own local cloud') await this.startTodaysCloud();
    await install(FIRST_RELEASE);
    this.report = await this.json(`up --yes ${SETTINGS}`, { release: installed });
    await this.run(`certificate matchmaker --out ${this.matchmaker}`, { release: installed });
    await install(packagePath());
    this.api = new KubeClient(readKubeconfig(this.report.kubeconfig));
    this.match = await insist([throughApi(this.api)], 'long');
    this.leave = keepPlaying(this.match);
  }

  private async startTodaysCloud() {
    const { endpoint } = await startCloud(this.name, this.context, { region: REGION });
    const { ec2, ssm, iam } = clientsFor(endpoint);
    const look = () => snapshotOf(ec2, ssm, iam);
    this.account = { look, atFirst: await look() };
    if (this.where === 'under the released policy') this.gate = await startPolicyGate(endpoint, RELEASED_POLICY);
    this.target = { endpoint: this.gate?.endpoint ?? endpoint };
  }

  /** The player must have had every answer until now, and `down` must leave nothing. */
  async expectCleanEnd(down: () => Promise<unknown>) {
    const onHost = await watchLeftovers((await runningRecord(this.name, this.context.env))!);
    expect(await this.leave!()).toBe('always answered');
    await down();
    if (this.account) expect(await this.account.look()).toEqual(this.account.atFirst);
    else expect(await onHost()).toEqual(NOTHING);
  }

  async remove() {
    await this.leave?.();
    this.api?.close();
    this.gate?.close();
    await removeCloud(this.name, this.context);
    await rm(this.home, { recursive: true, force: true });
  }
}

function parse<T>(words: string, text: string) {
  const output = JSON.parse(text) as object;
  const command = RELEASED_COMMANDS.find((name) => `${words} `.startsWith(`${name} `)) ?? words;
  expect(brokenPromises(command, output), `kube-up ${words}`).toEqual([]);
  return output as T;
}

/** One cluster for the enclosing `describe`. A test fails if the policy has refused one of its calls. */
export function useFirstRelease(where: Where) {
  let cluster: FirstReleaseCluster;
  beforeAll(() => (cluster = new FirstReleaseCluster(`first-${process.pid}`, where)).start());
  afterEach(() => {
    const refused = [...(cluster.gate?.refused ?? [])];
    cluster.gate?.refused.clear();
    expect(refused.filter((action) => !MAY_BE_REFUSED.includes(action))).toEqual([]);
  });
  afterAll(() => cluster.remove());
  return () => cluster;
}
