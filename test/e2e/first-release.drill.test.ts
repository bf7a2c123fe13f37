// Today's build on clusters that the real first release made, each with a player in a match. The tests run in order.
import { describe, expect, test } from 'vitest';
import { packagePath, packageVersion } from '../../src/base/package-files.js';
import type { Results } from '../../src/cli/results.js';
import { Namespace, Pod } from '../../src/resources/core/index.js';
import { AGENT_APP } from '../../src/resources/agent.js';
import { ANNOTATIONS, GameServer, isMatch, SYSTEM_NAMESPACE } from '../../src/resources/index.js';
import { FIRST_RELEASE } from '../support/first-release-build.js';
import { masterOf } from '../support/local-cluster.js';
import { say } from '../support/player.js';
import { type FirstReleaseCluster, SETTINGS, useFirstRelease } from './first-release/cluster.js';
import { playShortMatch, USES } from './first-release/commands.js';
import { RELEASED_COMMANDS, RELEASED_FUNCTIONS, RELEASED_VERSION } from './first-release/interfaces.js';
import { PATIENT } from './scaled-cluster.js';

const CALLS = {
  status: {},
  up: { minions: 2, dryRun: true },
  grow: { to: 2, dryRun: true },
  shrink: { to: 0, dryRun: true },
  down: { force: true, dryRun: true },
};

const installedVersion = async ({ api }: FirstReleaseCluster) =>
  (await api.get(Namespace, { name: SYSTEM_NAMESPACE })).metadata.annotations![ANNOTATIONS.version];

function takesEverything(cluster: () => FirstReleaseCluster, version: string) {
  test.each(Object.entries(USES))('%s', (_, use) => use(cluster()));

  test.each(Object.entries(CALLS))("the library's %s", async (name, options) => {
    const all = JSON.stringify({ name: cluster().name, ...cluster().target, ...options });
    const program = `import(process.argv[1]).then(({ ${name} }) => ${name}(${all})).then(JSON.stringify).then(console.log)`;
    const { stdout, stderr } = await cluster().node(['--eval', program, packagePath('dist', 'index.js')]);
    expect(stderr).toBe('');
    const planned = { plan: { changes: expect.arrayContaining([expect.anything()]) as unknown } };
    expect(JSON.parse(stdout)).toMatchObject(name === 'status' ? { matches: 1 } : planned);
  });

  test(`the controller is still that of ${version}`, async () =>
    expect(await installedVersion(cluster())).toBe(version));
}

function takesEverythingAroundUp(cluster: () => FirstReleaseCluster) {
  describe('before up', () => takesEverything(cluster, RELEASED_VERSION));

  test('up upgrades the controller and the agent, and no machine', async () => {
    const { report, api } = cluster();
    const same = { problems: [], nodes: report.nodes.map(({ id }) => ({ id, ready: true })) };
    expect(await cluster().json(`up --yes ${SETTINGS}`)).toMatchObject(same);
    expect(await cluster().json('up --yes')).toMatchObject({ ...same, plan: { changes: [] } });
    // The old one stays for its match.
    const agents = { namespace: SYSTEM_NAMESPACE, labelSelector: `${AGENT_APP.label}=${AGENT_APP.value}` };
    await expect.poll(async () => (await api.list(Pod, agents)).items, PATIENT).toHaveLength(2);
  });

  describe('after up', () => takesEverything(cluster, packageVersion()));
}

test('the drill uses every command and function of the first release', () => {
  expect(Object.keys(USES).sort()).toEqual(RELEASED_COMMANDS.toSorted());
  expect(Object.keys(CALLS).sort()).toEqual(RELEASED_FUNCTIONS.toSorted());
});

describe('under the released policy', () => {
  const cluster = useFirstRelease('under the released policy');
  takesEverythingAroundUp(cluster);

  test("a colleague's first release still works on it, and downgrades nothing", async () => {
    const release = FIRST_RELEASE;
    expect(await cluster().json('up --yes', { release })).toMatchObject({ problems: [] });
    expect(await cluster().json('status', { release })).toMatchObject({ matches: 1 });
    expect(await installedVersion(cluster())).toBe(packageVersion());
  });

  test('what needs a later right is refused, and changes nothing', async () => {
    const { refused } = cluster().gate!;
    for (const words of ['up --backups', 'up --max-minions 3', `replace ${masterOf(cluster().report).id}`]) {
      expect((await cluster().run(`${words} --yes`, { exitCode: 1 })).stderr).toContain('docs/iam-policy.json');
      expect(refused.size).toBeGreaterThan(0);
      refused.clear();
    }
    expect(await cluster().json('up --dry-run')).toMatchObject({ problems: [], plan: { changes: [] } });
  });

  test('the player got every answer, and down leaves nothing', () =>
    cluster().expectCleanEnd(() => cluster().json('down --yes --force')));
});

describe('with no up between', () => {
  const cluster = useFirstRelease('under the released policy');

  test('down leaves nothing', async () => {
    await cluster().expectCleanEnd(() => cluster().json('down --yes --force'));
    expect(cluster().gate!.allowed).toContain('ec2:DeleteVpc');
  });
});

describe('with every right', () => {
  const cluster = useFirstRelease('with every right');

  test('it gets backups, and then a new master with the same data', async () => {
    const old = masterOf(cluster().report);
    await cluster().run('up --yes --backups');
    expect(await cluster().json('backup')).toMatchObject({ summary: { matches: 1 } });
    const master = masterOf(await cluster().json(`replace ${old.id} --yes`));
    expect(master).toMatchObject({ id: expect.not.stringContaining(old.id), publicIp: old.publicIp, ready: true });
    await playShortMatch(cluster());
    expect((await cluster().json<Results['backup']>('backup')).summary.matches).toBe(1);
  });

  test('the player got every answer, and down leaves nothing', () =>
    cluster().expectCleanEnd(() => cluster().json('down --yes --force')));
});

describe('on its own local cloud', () => {
  const cluster = useFirstRelease('on its own local cloud');
  takesEverythingAroundUp(cluster);

  test('what that cloud cannot run is refused, and changes nothing', async () => {
    for (const words of ['up --backups', 'up --max-minions 3', 'up --masters 3', 'replace', 'upgrade']) {
      expect((await cluster().run(`${words} --yes`, { exitCode: 2 })).stderr).toContain('started this local cloud');
    }
    expect(await cluster().json('up --dry-run')).toMatchObject({ problems: [], plan: { changes: [] } });
  });

  test('the player got every answer, and down leaves nothing', () =>
    cluster().expectCleanEnd(async () => {
      // With --force, the cloud would be removed without being emptied.
      await say(cluster().match, 'EXIT');
      await expect.poll(async () => (await cluster().api.list(GameServer)).items.filter(isMatch), PATIENT).toEqual([]);
      await cluster().json('down --yes');
    }));
});
