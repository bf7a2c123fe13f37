// A minion without a kubelet: real agents, the real CNI plugin, and pods that all share the test's own network.
import { execa } from 'execa';
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import { Agent, type AgentOptions } from '../../../src/agent/agent.js';
import type { MachineFacts } from '../../../src/agent/machine/metadata.js';
import { listenInPod } from '../../../src/agent/pods/pod-network.js';
import { type Clock, systemClock } from '../../../src/base/clock.js';
import { packagePath } from '../../../src/base/package-files.js';
import type { KubeApi } from '../../../src/kube/index.js';
import { AGENT_ANNOTATIONS } from '../../../src/resources/agent.js';
import { Node, Pod } from '../../../src/resources/core/index.js';
import { ANNOTATIONS, GameServer, LABELS, SYSTEM_NAMESPACE } from '../../../src/resources/index.js';
import { type ApiServer, freePort } from '../../support/api-server.js';
import { temporaryFolder } from '../../support/temporary.js';
import { restClient } from './clients.js';
import { serverWith } from './servers.js';

export const POD_IP = '10.128.4.7';
const PREVIOUS_RESULT = { cniVersion: '1.0.0', ips: [{ address: `${POD_IP}/24` }] };
const CONTAINERS = [{ name: 'game', image: 'game' }];
let count = 0;

/** Runs the CNI plugin as containerd would. */
export function runPlugin(folder: string, command: string, pod: Pod['metadata'], env = {}) {
  const runtimeConfig = { 'io.kubernetes.cri.pod-annotations': pod.annotations };
  return execa(packagePath('templates/agent/cni-plugin.sh'), {
    input: JSON.stringify({ prevResult: PREVIOUS_RESULT, runtimeConfig }),
    reject: false,
    env: {
      KUBE_UP_AGENT_FOLDER: folder,
      CNI_COMMAND: command,
      CNI_CONTAINERID: `sandbox-${pod.uid}`,
      CNI_NETNS: `/proc/${process.pid}/ns/net`,
      CNI_ARGS: `IgnoreUnknown=1;K8S_POD_NAMESPACE=${pod.namespace};K8S_POD_NAME=${pod.name};K8S_POD_UID=${pod.uid}`,
      ...env,
    },
  });
}

/** What can go wrong between an agent and the API server. */
export class Line {
  patches = 0;
  /** Watch events are dropped. */
  deaf = false;
  readsFail = false;
  aroundPatch = <T>(send: () => Promise<T>) => send();

  over(client: KubeApi): KubeApi {
    const overrides: Pick<KubeApi, 'get' | 'patch' | 'watch'> = {
      get: (...call) => (this.readsFail ? Promise.reject(new Error('cut off')) : client.get(...call)),
      patch: (kind, ...rest) => {
        if (kind.kind !== GameServer.kind) return client.patch(kind, ...rest);
        return this.aroundPatch(() => (this.patches++, client.patch(kind, ...rest)));
      },
      watch: (kind, options, onEvent) => client.watch(kind, options, (event) => this.deaf || onEvent(event)),
    };
    return Object.assign(Object.create(client) as KubeApi, overrides);
  }

  /** Keeps the agent's writes back until the returned function is called. */
  hold() {
    let release!: () => void;
    const released = new Promise<void>((resolve) => (release = resolve));
    this.aroundPatch = (send) => released.then(send);
    return release;
  }
}

export async function addMinion(cluster: ApiServer) {
  const { admin } = cluster;
  const name = `i-${++count}`;
  const folder = await temporaryFolder();
  const addresses = [{ type: 'InternalIP', address: '10.0.0.4' }];
  await admin.create(Node, {
    metadata: { name },
    status: { addresses, conditions: [{ type: 'Ready', status: 'True' }] },
  });
  const agentPod = await admin.create(Pod, {
    metadata: { name, namespace: SYSTEM_NAMESPACE },
    spec: { nodeName: name, serviceAccountName: 'agent', containers: CONTAINERS },
  });
  const client = await cluster.clientFor(SYSTEM_NAMESPACE, 'agent', agentPod);
  const line = new Line();
  const facts: { -readonly [K in keyof MachineFacts]: MachineFacts[K] } = {};
  const network = { packets: 0 };
  const wordPort = await freePort();
  const node = () => admin.get(Node, { name });

  function startAgent(revision = 'one', options: Partial<AgentOptions> = {}) {
    const stop = new AbortController();
    const outcome = new Agent({
      api: line.over(client),
      clock: systemClock,
      log: pino({ level: 'silent' }),
      nodeName: name,
      bundle: `bundle-${revision}`,
      revision,
      folder,
      listenInPod,
      readMachineFacts: async () => ({ ...facts }),
      readNetwork: async () => ({ packetsReceived: new Map([[POD_IP, network.packets]]) }),
      wordPort,
      ...options,
    }).run(stop.signal);
    const end = async () => void (stop.abort(), await outcome);
    onTestFinished(end);
    return { outcome, stop: end };
  }

  /** A server and its pod, as the controller and the scheduler leave them. Its sandbox is not made yet. */
  async function scheduleGame(spec: object = { health: { disabled: true } }, nodeName = name) {
    const ports = [{ name: 'default', port: 7000 }];
    const status = { nodeName, address: '10.0.0.4', addresses, ports };
    const { metadata: ref } = await admin.create(GameServer, serverWith(status, spec, `game-${++count}`));
    const [grpcPort, httpPort] = await Promise.all([freePort(), freePort()]);
    const annotations = { [ANNOTATIONS.sdkPorts]: `${grpcPort},${httpPort}`, [ANNOTATIONS.serverUid]: ref.uid! };
    const { metadata: pod } = await admin.create(Pod, {
      metadata: { name: ref.name, namespace: ref.namespace, labels: { [LABELS.role]: 'gameserver' }, annotations },
      spec: { nodeName: name, containers: CONTAINERS },
    });
    const read = () => admin.get(GameServer, ref);
    const patch = (merge: object) => admin.patch(GameServer, ref, { merge });
    return {
      ref,
      sandbox: `sandbox-${pod.uid}`,
      grpcPort,
      httpPort,
      read,
      patch,
      rest: restClient(httpPort),
      state: async () => (await read()).status.state,
      plugin: (command: string, env?: object) => runPlugin(folder, command, pod, env),
      /** As the allocator writes it. */
      allocate: (agoMs = 0) =>
        patch({
          metadata: { annotations: { [ANNOTATIONS.lastAllocated]: new Date(Date.now() - agoMs).toISOString() } },
          status: { state: 'Allocated' },
        }),
      startContainer() {
        const state = { running: { startedAt: new Date().toISOString() } };
        const containerStatuses = [{ ...CONTAINERS[0], containerID: 'containerd://game', state }];
        return admin.patch(Pod, pod, { merge: { status: { containerStatuses } } }, { subresource: 'status' });
      },
    };
  }

  async function startGame(spec?: object) {
    const game = await scheduleGame(spec);
    expect(await game.plugin('ADD')).toMatchObject({ exitCode: 0, stdout: JSON.stringify(PREVIOUS_RESULT) });
    await game.startContainer();
    return game;
  }

  const serving = async () => (await node()).metadata.annotations?.[AGENT_ANNOTATIONS.serving];
  const want = (revision: string) =>
    admin.patch(Node, { name }, { merge: { metadata: { annotations: { [AGENT_ANNOTATIONS.wanted]: revision } } } });
  return {
    name,
    folder,
    client,
    line,
    facts,
    network,
    wordPort,
    agentPod,
    node,
    serving,
    want,
    startAgent,
    scheduleGame,
    startGame,
  };
}

export type Minion = Awaited<ReturnType<typeof addMinion>>;
export type Game = Awaited<ReturnType<Minion['startGame']>>;

export async function becomeReady(game: Game) {
  await game.rest('POST', '/ready');
  await expect.poll(game.state).toBe('Ready');
  await expect.poll(async () => (await game.rest('GET', '/gameserver')).body.status.state as string).toBe('Ready');
  return game;
}

export const answers = ({ rest }: Game) => expect.poll(async () => (await rest('GET', '/gameserver')).status).toBe(200);

export function spedUp(times: number): Clock {
  const start = Date.now();
  return {
    now: () => start + (Date.now() - start) * times,
    after: (ms, action) => systemClock.after(ms / times, action),
  };
}
