// A use of each released command, in the order that they run. Together they leave the cluster as they found it.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { readTemplate } from '../../../src/base/package-files.js';
import type { Results } from '../../../src/cli/results.js';
import { KubeClient, readKubeconfig } from '../../../src/kube/index.js';
import { Node, Secret } from '../../../src/resources/core/index.js';
import { Fleet, GameServer, isReady } from '../../../src/resources/index.js';
import { masterOf, minionsOf } from '../../support/local-cluster.js';
import { play, say } from '../../support/player.js';
import { insist, throughService } from '../matchmaker.js';
import { PATIENT } from '../scaled-cluster.js';
import { type FirstReleaseCluster, SETTINGS } from './cluster.js';

const ARENA = readTemplate('example/fleet.yaml').replace('name: example\n', 'name: arena\n');

const readyServers = async ({ api }: FirstReleaseCluster) => (await api.list(GameServer)).items.filter(isReady);

/** Plays a short match through this certificate, and gives its node. */
export async function playShortMatch(cluster: FirstReleaseCluster, certificate = cluster.matchmaker) {
  const match = await insist([throughService(certificate, masterOf(cluster.report).publicIp)], crypto.randomUUID());
  expect(await say(match, 'EXIT')).toBe(`${match.metadata.name}: EXIT`);
  await expect.poll(async () => (await cluster.api.list(GameServer)).items, PATIENT).not.toContainEqual(named(match));
  return match.status.nodeName;
}

const named = ({ metadata: { name } }: GameServer) =>
  expect.objectContaining({ metadata: expect.objectContaining({ name }) }) as unknown;

export const USES: Record<string, (cluster: FirstReleaseCluster) => Promise<void>> = {
  async help(cluster) {
    expect((await cluster.run('help shrink')).stdout).toContain('--deadline');
  },

  async status(cluster) {
    await expect.poll(() => readyServers(cluster), PATIENT).toHaveLength(1);
    const expected = { problems: [], matches: 1, nodes: [{ ready: true }, { ready: true, matches: 1, freePorts: 17 }] };
    expect(await cluster.json('status')).toMatchObject(expected);
    expect((await cluster.run('status --verbose')).stdout).toContain(cluster.match.status.nodeName);
    await cluster.whileRunning('status --watch', (first) => expect(first).toMatchObject(expected));
  },

  async doctor(cluster) {
    expect((await cluster.json<Results['doctor']>('doctor')).checks.at(-1)).toMatchObject({
      name: 'Cluster',
      ok: true,
    });
  },

  async settings(cluster) {
    expect(await cluster.json('settings --route-quota 900')).toMatchObject({
      settings: { portRange: { value: '7000-7019' }, routeQuota: { value: 900 } },
    });
    expect(JSON.parse((await cluster.run('settings --schema')).stdout)).toHaveProperty('properties.portRange');
  },

  async list(cluster) {
    const { clusters } = await cluster.json<{ clusters: object[] }>('list');
    expect(clusters).toContainEqual({ name: cluster.name, region: 'us-east-1', master: 'running', minions: 1 });
    expect(await cluster.json('list fleets -n default')).toMatchObject({ fleets: [{ name: 'example', matches: 1 }] });
    expect((await cluster.run('list servers example')).stdout).toMatch(/Allocated/);
    expect(await cluster.json('list servers')).toMatchObject({ servers: { length: 2 } });
  },

  async send(cluster) {
    const { metadata, status } = cluster.match;
    const { answer } = await cluster.json<Results['send']>(
      `send ${status.address}:${status.ports![0]!.port} hi --timeout 20s`,
    );
    expect(answer.trim()).toBe(`${metadata.name}: hi`);
  },

  async logs(cluster) {
    const { name } = cluster.match.metadata;
    const line = expect.stringContaining(`${name} is ready`) as unknown;
    expect((await cluster.run(`logs ${name} -c game -n default`)).stdout).toEqual(line);
    expect((await cluster.run('logs example')).stdout).toEqual(line);
    await cluster.whileRunning(`logs ${name} --follow`, (first) => expect(first).toMatchObject({ line }));
    expect(await cluster.json('logs controller --tail 1')).toHaveProperty('line');
    expect((await cluster.run('logs master')).stdout).toContain('boot finished');
  },

  async validate(cluster) {
    await writeFile(join(cluster.home, 'arena.yaml'), ARENA);
    expect(await cluster.json('validate -f arena.yaml')).toMatchObject({ checked: { length: 1 } });
  },

  async apply(cluster) {
    const objects = [{ kind: 'Fleet', name: 'arena', outcome: 'created' }];
    expect(await cluster.json('apply -f arena.yaml --dry-run')).toMatchObject({ dryRun: true, objects });
    expect(await cluster.json('apply -f - --wait --timeout 5m', { input: ARENA })).toMatchObject({ objects });
    expect(await readyServers(cluster)).toHaveLength(3);
  },

  async scale(cluster) {
    expect(await cluster.json('scale arena 9 --dry-run')).toMatchObject({ size: 9, dryRun: true });
    expect(await cluster.json('scale arena 3 --wait')).toMatchObject({ size: 3, previousSize: 2 });
    expect(await readyServers(cluster)).toHaveLength(4);
  },

  async allocate(cluster) {
    const words = 'allocate arena --label mode=duel --annotation map=dunes --request-id ticket';
    const { gameServerName: name, address, ports } = await cluster.json<Results['allocate']>(words);
    expect(await play(address, ports[0]!.port, 'hello', 20_000)).toBe(`${name}: hello`);
    expect((await cluster.run(words)).stdout).toBe(`${address}:${ports[0]!.port}`);
    const { metadata } = await cluster.api.get(GameServer, { namespace: 'default', name });
    expect(metadata).toMatchObject({ labels: { mode: 'duel' }, annotations: { map: 'dunes' } });

    const spec = { selectors: [{ gameServerState: 'Allocated', matchLabels: { mode: 'duel' } }] };
    const input = JSON.stringify({ apiVersion: 'allocation.agones.dev/v1', kind: 'GameServerAllocation', spec });
    expect(await cluster.json('allocate -f -', { input })).toMatchObject({ gameServerName: name });
  },

  async delete(cluster) {
    expect((await cluster.run('delete example --yes', { exitCode: 1 })).stderr).toContain('--force');
    expect(await cluster.json('delete arena --force --dry-run')).toMatchObject({ dryRun: true });
    expect(await cluster.json('delete -f arena.yaml --force --yes')).toMatchObject({ objects: [{ name: 'arena' }] });
    await expect.poll(async () => (await cluster.api.list(GameServer)).items, PATIENT).toHaveLength(2);
  },

  async kubeconfig(cluster) {
    expect((await cluster.run('kubeconfig')).stdout).toContain(masterOf(cluster.report).publicIp);
    const api = new KubeClient(readKubeconfig((await cluster.json('kubeconfig --merge')).kubeconfig));
    expect((await api.list(Fleet).finally(() => api.close())).items).toHaveLength(1);
  },

  async 'pull-secret'(cluster) {
    await cluster.json('pull-secret ghcr --registry ghcr.io --username studio', { input: 'password' });
    const ref = { namespace: 'default', name: 'ghcr' };
    expect((await cluster.api.get(Secret, ref)).type).toBe('kubernetes.io/dockerconfigjson');
    await cluster.api.delete(Secret, ref);
  },

  async certificate(cluster) {
    const folder = join(cluster.home, 'later-matchmaker');
    await cluster.json(`certificate later --out ${folder} --days 2`);
    for (const certificate of [folder, cluster.matchmaker]) await playShortMatch(cluster, certificate);
    await rm(folder, { recursive: true });
  },

  async sdk(cluster) {
    await cluster.whileRunning<Results['sdk']>(
      'sdk -f arena.yaml --grpc-port 0 --http-port 0',
      async ({ httpPort }) => {
        expect((await fetch(`http://127.0.0.1:${httpPort}/ready`, { method: 'POST', body: '{}' })).status).toBe(200);
      },
    );
  },

  async controller(cluster) {
    const { stderr } = await cluster.run(`controller --kubeconfig ${cluster.report.kubeconfig} --install`, {
      exitCode: 2,
    });
    expect(stderr).toContain('runs a controller of its own');
  },

  async 'local prepare'(cluster) {
    expect(await cluster.json('local prepare')).toEqual({ prepared: true });
  },

  async 'local shell'(cluster) {
    // A whole id needs no call to AWS, which a `local` command would make past the policy.
    const { id, privateIp } = masterOf(cluster.report);
    expect((await cluster.run(`local shell ${id} -- cat /etc/hosts`)).stdout).toContain(`${privateIp} `);
  },

  async 'local load'(cluster) {
    const image = `example.test/game:${Date.now()}`;
    const inMachine = async (id: string, script: string) =>
      (await cluster.run(`local shell ${id} -- bash`, { input: script })).stdout;
    const save = `ctr -n k8s.io images tag "$(ctr -n k8s.io images ls -q | grep pause:)" ${image} >/dev/null
      ctr -n k8s.io images export - ${image} | gzip | base64`;
    await writeFile(join(cluster.home, 'game.tar'), await inMachine(masterOf(cluster.report).id, save), 'base64');
    expect(await cluster.json('local load game.tar')).toEqual({ loaded: 'game.tar' });
    expect(await inMachine(cluster.match.status.nodeName!, 'ctr -n k8s.io images ls -q')).toContain(image);
  },

  async grow(cluster) {
    expect(minionsOf(await cluster.json('grow 3 --dry-run'))).toHaveLength(1);
    expect(minionsOf(await cluster.json('grow --group default --yes'))).toMatchObject([
      { ready: true },
      { ready: true },
    ]);
  },

  async shrink(cluster) {
    const busy = cluster.match.status.nodeName!;
    const { stderr } = await cluster.run(`shrink --node ${busy} --deadline 3s --yes`, { exitCode: 1 });
    expect(stderr).toContain('No match was ended');
    // So the minion that today's boot script made must host it.
    expect(await playShortMatch(cluster)).not.toBe(busy);
    await cluster.json('grow --to 2 --yes');
    expect((await cluster.api.get(Node, { name: busy })).spec?.unschedulable).toBeUndefined();
    expect(await cluster.json('shrink --dry-run')).toMatchObject({ dryRun: true });
    expect(minionsOf(await cluster.json('shrink --to 1 --yes'))).toMatchObject([{ id: busy }]);
  },

  async up(cluster) {
    const { nodes } = cluster.report;
    expect(await cluster.json(`up --dry-run ${SETTINGS}`)).toMatchObject({ nodes: nodes.map(({ id }) => ({ id })) });
  },

  async down(cluster) {
    expect((await cluster.run('down --yes', { exitCode: 1 })).stderr).toContain('--force');
    expect(await cluster.json('teardown --force --dry-run')).toMatchObject({ found: true, dryRun: true });
    expect(await readFile(join(cluster.home, '.kube', 'config'), 'utf8')).toContain(cluster.name);
  },
};
