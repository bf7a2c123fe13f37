import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Readable, Writable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';
import type { Pod, PodStatus } from '../../src/resources/core/index.js';
import { runPlugin } from '../../test/agent/support/minion.js';
import { running, type StandIns } from '../../test/support/stand-ins.js';

const GAME = fileURLToPath(new URL('game.mjs', import.meta.url));
// The game starts only once the CNI plugin has let its pod through.
const SANDBOX = 'ip link set lo up && echo && read -r _ && exec "$@"';

export const IMAGE = 'game';
export type Order = 'ready' | 'shutdown' | 'hang' | 'crash';

interface Sandbox {
  readonly process: ChildProcessByStdio<Writable, Readable, null>;
  readonly made: Promise<unknown>;
  hasStarted: boolean;
}

/** What containerd would do on one node: a network namespace for each game's pod, the CNI plugin, then the game. */
export class Sandboxes {
  started = 0;
  private readonly byName = new Map<string, Sandbox>();
  private readonly fewAtOnce = pLimit(4);

  constructor(
    private readonly standIns: StandIns,
    nodeName: string,
    private readonly handOff: string,
  ) {
    const statusOf = (pod: Pod): PodStatus | undefined =>
      pod.spec.nodeName !== nodeName || this.byName.get(pod.metadata.name)?.hasStarted ? started(pod) : undefined;
    standIns.images.set(IMAGE, { status: statusOf, isReady: ({ status }) => status.nodeName !== nodeName });
    standIns.pods.onChange((before, after) => {
      const pod = after ?? before;
      if (pod?.spec.nodeName !== nodeName || pod.spec.containers[0]?.image !== IMAGE) return;
      if (!after) void this.remove(pod);
      else if (!this.byName.has(pod.metadata.name)) this.add(pod);
    });
  }

  get size(): number {
    return this.byName.size;
  }

  order(name: string, order: Order): void {
    this.byName.get(name)?.process.stdin.write(`${order}\n`);
  }

  close(): void {
    this.fewAtOnce.clearQueue();
    const all = [...this.byName.values()];
    this.byName.clear();
    for (const { process } of all) process.kill('SIGKILL');
  }

  private add(pod: Pod): void {
    const { metadata, spec } = pod;
    const variables = spec.containers[0]?.env?.map(({ name, value }) => [name, value] as const) ?? [];
    const child = spawn('unshare', ['--net', 'sh', '-c', SANDBOX, 'sandbox', process.execPath, GAME], {
      env: { PATH: process.env.PATH, ...Object.fromEntries(variables) },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    child.stdin.on('error', () => undefined);
    const hasNetwork = once(child.stdout, 'readable');
    const made = this.fewAtOnce(async () => {
      await hasNetwork;
      if (!this.standIns.pods.get(`${metadata.namespace}/${metadata.name}`)) return;
      const { failed } = await runPlugin(this.handOff, 'ADD', metadata, { CNI_NETNS: `/proc/${child.pid}/ns/net` });
      if (failed) return child.kill('SIGKILL');
      child.stdin.write('\n');
      sandbox.hasStarted = true;
      this.started++;
      return this.standIns.lookAgain();
    });
    const sandbox = { process: child, made, hasStarted: false };
    this.byName.set(metadata.name, sandbox);
    child.once('exit', (code) => {
      const exited = running(pod, { game: { terminated: { exitCode: code ?? 137 } } });
      // The pod may have gone meanwhile.
      if (this.byName.has(metadata.name)) this.standIns.report(pod, exited).catch(() => undefined);
    });
  }

  private async remove({ metadata }: Pod): Promise<void> {
    const sandbox = this.byName.get(metadata.name);
    await sandbox?.made;
    sandbox?.process.removeAllListeners('exit').kill('SIGKILL');
    await runPlugin(this.handOff, 'DEL', metadata);
    this.byName.delete(metadata.name);
  }
}

/** The agent counts a game's health from its container's start. */
export function started(pod: Pod): PodStatus {
  const status = running(pod);
  const state = { running: { startedAt: new Date().toISOString() } };
  const details = { state, containerID: `containerd://${pod.metadata.uid}`, resources: {} };
  return { ...status, containerStatuses: status.containerStatuses?.map((container) => ({ ...container, ...details })) };
}
