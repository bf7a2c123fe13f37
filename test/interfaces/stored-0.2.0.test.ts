// What 0.2.0 first stored must still be understood. Its records, custom resources and backup are in the other two files.
import { X509Certificate } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { Word } from '../../src/agent/fence/word.js';
import type { GamePod } from '../../src/agent/pods/hand-off.js';
import { parseCopy } from '../../src/agent/store/server-copy.js';
import type { Instance, Rule, Tags } from '../../src/aws/index.js';
import type { Kind, KubeObject } from '../../src/base/kube-object.js';
import { clusterSettingsOf, resolveSettings } from '../../src/config/index.js';
import { parseSettingsFile } from '../../src/config/sources.js';
import { allocatedKeys } from '../../src/controller/allocation/actions.js';
import { namespacesOf } from '../../src/controller/allocation/clients.js';
import { pulledOn } from '../../src/controller/images/decide.js';
import { pullOf } from '../../src/controller/images/pull-pod.js';
import { CONTROLLER_AUTHORITY } from '../../src/controller/standby/certificates.js';
import { authorityIn } from '../../src/install/allocator-authority.js';
import { isMarkedFull } from '../../src/install/dns-plan.js';
import { holderAddressOf, type KubeApi, Lease, parseKubeContext, type Query, type Ref } from '../../src/kube/index.js';
import { joinTokenFor, launchTimeOf } from '../../src/machines/boot/join-token.js';
import { comparingWith, kubernetesOf, launchedImageOf } from '../../src/machines/inputs.js';
import { isFenced, slotOf } from '../../src/machines/tags.js';
import { hasHostedGame, isTrialGame } from '../../src/machines/trial.js';
import { bindingsOf } from '../../src/operations/access/grant-objects.js';
import { readGrants } from '../../src/operations/access/grants.js';
import { hasExpired, madeBy } from '../../src/operations/check/objects.js';
import { readCredentials, trustedNamespaces } from '../../src/operations/links/objects.js';
import { bucketPrefixOf } from '../../src/provision/backups/bucket.js';
import { roleNameOf } from '../../src/provision/masters/role-policy.js';
import { compareRules } from '../../src/provision/network/rules.js';
import { launchSiteOf } from '../../src/provision/records.js';
import type { Store } from '../../src/records/store.js';
import { BACKUP, backupStateIn } from '../../src/reports/backups.js';
import { CLUSTER_INFO, clusterInfoIn } from '../../src/reports/cluster-info.js';
import { endedReport } from '../../src/reports/ended.js';
import { FENCE, fenceIn } from '../../src/reports/fence.js';
import { linkReports } from '../../src/reports/links.js';
import { REFUSALS, refusalsIn } from '../../src/reports/refusals.js';
import { SCALER, scalerStatusIn } from '../../src/reports/scaler.js';
import { ConfigMap, Node, RoleBinding, Secret } from '../../src/resources/core/index.js';
import * as resources from '../../src/resources/index.js';
import { stored, storedJson, storedObjects, storedPath } from './stored.js';

const RELEASE = '0.2.0';

const parameters = Object.entries(storedJson<object>('ssm.json', RELEASE));
const store = Object.fromEntries(parameters.map(([name, record]) => [name.split('/').at(-1), record])) as Store;
const settings = resolveSettings({ name: 'studio', region: 'us-east-1' }, store.cluster!.settings);

describe('in an account', () => {
  const instances = storedJson<(Instance & { joinToken: string })[]>('instances.json', RELEASE);
  const site = launchSiteOf(store, settings);

  test("an instance's tags give its slot, its fence and what it was launched from", () => {
    expect(instances.map(slotOf)).toEqual([0, 0, 1, 2, 0]);
    expect(instances.map(isFenced)).toEqual([true, false, false, false, false]);
    for (const instance of instances) {
      expect([kubernetesOf(instance), launchedImageOf(instance)]).toEqual(['v1.34.10', site.images!.amd64]);
      const differences = comparingWith(site)({ ...instance, spot: false });
      expect(differences.filter((phrase) => phrase !== 'another boot script')).toEqual([]);
    }
  });

  test("an instance's client token gives its time, and the join token in its user-data", () => {
    expect(launchTimeOf(instances[0]!.clientToken)).toBe(1798774042055);
    for (const { clientToken, joinToken } of instances)
      expect(joinTokenFor(clientToken!, site.joinKey)).toBe(joinToken);
  });

  test("the masters' resources have their slots, and the role and the bucket their names", () => {
    const { roles, ...bySlot } = storedJson<Record<string, Tags[]>>('tags.json', RELEASE);
    for (const all of Object.values(bySlot)) expect(all.map((tags) => slotOf({ id: '', tags }))).toEqual([0, 1, 2]);
    expect(Object.keys(roles!)).toEqual([roleNameOf({ name: 'studio', region: 'us-east-1' })]);
    expect(store.cluster!.backups!.bucket).toMatch(new RegExp(`^${bucketPrefixOf('studio')}`));
  });

  test('the rules of a link and of the ping service are known to be ours', () => {
    const rules = storedJson<Rule[]>('master-rules.json', RELEASE);
    expect(compareRules([], rules, []).remove).toEqual(rules);
  });
});

describe('in a cluster', () => {
  const objects = storedObjects<KubeObject>('objects.yaml', RELEASE);
  const all = <T extends KubeObject>({ kind }: Kind<T>, { labelSelector }: Query = {}) =>
    objects.filter(
      (one): one is T => one.kind === kind && (!labelSelector || labelSelector in { ...one.metadata.labels }),
    );
  const one = <T extends KubeObject>(kind: Kind<T>, { namespace, name }: Ref) =>
    all(kind).find(({ metadata }) => metadata.namespace === namespace && metadata.name === name)!;
  const api = {
    get: async (kind: Kind, ref: Ref) => one(kind, ref),
    list: async (kind: Kind, query: Query) => ({ items: all(kind, query) }),
  } as unknown as KubeApi;

  test.each([
    { ref: CLUSTER_INFO, key: 'info', read: clusterInfoIn },
    { ref: SCALER, key: 'status', read: scalerStatusIn },
    { ref: BACKUP, key: 'status', read: backupStateIn },
    { ref: REFUSALS, key: 'refusals', read: refusalsIn },
  ])('the ConfigMap $ref.name opens whole', ({ ref, key, read }) => {
    const configMap = one(ConfigMap, ref);
    expect(read(configMap)).toMatchObject(JSON.parse(configMap.data![key]!) as object);
  });

  test('a request for a backup, and what the fenced minions said, are still known', () => {
    expect(backupStateIn(one(ConfigMap, BACKUP)).request).toBe(2);
    expect(Object.fromEntries(fenceIn(one(ConfigMap, FENCE)))).toEqual({
      'i-0a1b2c3d4e5f60718': { address: '10.0.0.5' },
      'i-0b2c3d4e5f6071829': { address: '10.0.0.6', matches: 0, finished: true },
    });
  });

  test('a Node says why it drains, that it has hosted a game, what it has pulled and that DNS has no room', () => {
    const [[node], [fleet]] = [all(Node), all(resources.Fleet)];
    expect([resources.drainReasonOf(node!), hasHostedGame(node!), isMarkedFull(node!)]).toEqual([
      'outdated',
      true,
      true,
    ]);
    expect(pulledOn(node!)).toEqual([pullOf(fleet!, '')!.id]);
  });

  test("a match keeps its allocation's keys, and the games of a check and a trial are told from it", () => {
    const [match, ...ours] = all(resources.GameServer);
    expect(allocatedKeys(match!)).toEqual(['mode', 'map']);
    expect(ours.map(isTrialGame)).toEqual([false, true]);
    const expired = all(resources.GameServer, madeBy()).filter((game) => hasExpired(game, Date.parse('2040-01-01')));
    expect(expired).toEqual([ours[0]]);
  });

  test('an ended server says why it ended', () => {
    expect(all(resources.EndedServer).map(endedReport)).toMatchObject([
      { fleet: 'arena', outcome: 'failed', lastState: 'Allocated', exitCode: 3, log: 'starting\nout of bounds' },
    ]);
  });

  test('a link is found at both ends, and its certificate is limited to its namespace', async () => {
    const [sender, id] = ['studio', 'asia'].map((name) => `${name}.us-east-1.123456789012.kube-up`) as [string, string];
    expect(linkReports(all(resources.GameServerAllocationPolicy))).toMatchObject([
      { direction: 'own', cluster: sender },
      { direction: 'outgoing', cluster: id, reachable: true, expires: '2036-12-29T03:27:53.000Z' },
    ]);
    const { cert } = (await readCredentials(api, { id, name: 'asia', namespace: 'games' }))!;
    expect(namespacesOf(new X509Certificate(cert))).toEqual(['games']);
    expect(await trustedNamespaces(api, sender)).toEqual(['games']);
  });

  test('a grant is found, and is bound to roles of the same names', async () => {
    const { report, account } = (await readGrants(api))[0]!;
    expect(report).toMatchObject({ name: 'builds', role: 'deploy', namespace: 'games', deploysTo: ['games'] });
    expect(report.state).not.toBe('unfinished');
    const wanted = bindingsOf({ ...report, role: 'deploy', namespace: 'games', account });
    for (const { metadata, roleRef } of all(RoleBinding)) {
      expect(wanted).toContainEqual(
        expect.objectContaining({ roleRef, metadata: expect.objectContaining({ labels: metadata.labels }) }),
      );
    }
  });

  test("a standby finds the leader, and the controllers' authority", () => {
    expect(holderAddressOf(all(Lease)[0]!)).toBe('10.0.0.4:9443');
    expect(new X509Certificate(authorityIn(one(Secret, CONTROLLER_AUTHORITY)).cert).ca).toBe(true);
  });

  test("an agent opens another's copy of a server that has shut down", () => {
    const serverUid = all(resources.GameServer)[0]!.metadata.uid;
    const { stored: last, draft } = parseCopy(stored('server-copy.json', RELEASE), { serverUid } as GamePod)!;
    expect([resources.isMatch(last), draft.status.state]).toEqual([true, 'Shutdown']);
  });
});

test('an agent allows no match on a minion that another has declared finished', () => {
  expect(new Word({ folder: storedPath('hand-off', RELEASE) } as never).forbidsMatches).toBe(true);
});

describe("a user's files", () => {
  test('kube-up.yaml describes the cluster that was made from it', () => {
    const { masters, zones, backups, ping, vpc, groups } = store.cluster!.settings;
    const described = resolveSettings(parseSettingsFile(stored('kube-up.yaml', RELEASE), 'kube-up.yaml'));
    expect(clusterSettingsOf(described)).toMatchObject({ masters, zones, backups, ping, vpc, groups });
  });

  test("a kubeconfig gives its three masters, and a grant's its token and namespace", () => {
    const { masters } = parseKubeContext(stored('kubeconfig.yaml', RELEASE));
    expect(masters).toMatchObject([1, 2, 3].map((n) => ({ server: `https://203.0.113.${n}:6443`, key: 'KEY\n' })));
    const granted = parseKubeContext(stored('grant.kubeconfig', RELEASE));
    expect(granted).toMatchObject({ namespace: 'games', connection: { token: 'TOKEN' } });
  });
});
