import { expect, test } from 'vitest';
import { endOf, recordOf, withLog } from '../../../src/controller/ended/describe.js';
import { logReader, readLogEnd, whyUnreadable } from '../../../src/controller/ended/read-log.js';
import { KubeApiError } from '../../../src/kube/index.js';
import type { ContainerStatus, Pod, PodStatus } from '../../../src/resources/core/index.js';
import type { GameServerState, GameServerStatus } from '../../../src/resources/index.js';
import { aNode, aServer } from '../../support/servers.js';

const NOW = Date.parse('2027-01-01T01:00:00Z');
const creationTimestamp = '2027-01-01T00:00:00Z';
const { signal } = new AbortController();

const aPod = (status: PodStatus, metadata = {}): Pod => ({
  metadata: { name: 's', ...metadata },
  spec: { nodeName: 'n', containers: [] },
  status,
});
const game = (status: Partial<ContainerStatus>) => ({ containerStatuses: [{ name: 'game', ...status }] });
const exited = (exitCode: number, reason = 'Error') => game({ state: { terminated: { exitCode, reason } } });
const waiting = (reason: string) => game({ state: { waiting: { reason, message: 'no such image' } } });
const RUNNING = game({ state: { running: {} } });
const RESTARTED = game({ state: { running: {} }, lastState: { terminated: { exitCode: 2 } } });
const INIT_FAILED = {
  ...waiting('PodInitializing'),
  initContainerStatuses: [{ name: 'fetch', state: { terminated: { exitCode: 7 } } }],
};
const GOING = { deletionTimestamp: creationTimestamp };

function factsOf(was: GameServerState | undefined, status: GameServerStatus, pod?: Pod) {
  const before = was && aServer('s', { state: was });
  return recordOf({ server: aServer('s', status, { creationTimestamp }), before, pod, now: NOW }).spec;
}

test.each<[string, GameServerState | undefined, string, Pod | undefined, string]>([
  ['a crash', 'Allocated', 'Unhealthy GameExited', aPod(exited(3)), 'failed GameExited 3'],
  ['an OOM kill', 'Allocated', 'Unhealthy GameExited', aPod(exited(137, 'OOMKilled')), 'failed OOMKilled 137'],
  ['a hang', 'Ready', 'Unhealthy MissedPings', aPod(RUNNING), 'failed MissedPings'],
  ['Shutdown', 'Allocated', 'Shutdown', aPod(RUNNING), 'finished GameShutDown'],
  ['Shutdown before Ready', 'Scheduled', 'Shutdown', aPod(RUNNING), 'failed GameShutDown'],
  ['exit 0', 'Allocated', 'Shutdown GameExited', aPod(exited(0)), 'finished GameExited 0'],
  ['exit 0 before Ready', 'Scheduled', 'Shutdown GameExited', aPod(exited(0)), 'failed GameExited 0'],
  ['a restart', 'Scheduled', 'Unhealthy GameExited', aPod(RESTARTED), 'failed GameExited 2'],
  ['a failed init container', 'Scheduled', 'Unhealthy PodFailed', aPod(INIT_FAILED), 'failed PodFailed 7'],
  ['a scale-down', 'Ready', 'Shutdown ScaledDown', aPod(RUNNING), 'removed ScaledDown'],
  ['a scale-down before Ready', 'Scheduled', 'Shutdown ScaledDown', aPod(RUNNING), 'removed ScaledDown'],
  ['no image', 'Scheduled', 'Shutdown ScaledDown', aPod(waiting('ErrImagePull')), 'failed ImagePullFailed'],
  ['a refused pod', 'Starting', 'Error PodRefused', undefined, 'failed PodRefused'],
  ['an idle server of a lost node', 'Ready', 'Unhealthy NodeGone', aPod(RUNNING), 'removed NodeGone'],
  ['a match of a lost node', 'Allocated', 'Unhealthy NodeGone', aPod(RUNNING), 'failed NodeGone'],
  ['a drained match', 'Allocated', 'Unhealthy GameExited', aPod(exited(143), GOING), 'failed PodDeleted 143'],
  ['a drained idle server', 'Ready', 'Unhealthy PodDeleted', aPod(RUNNING, GOING), 'removed PodDeleted'],
  [
    "the kubelet's eviction, whose exit code is made up",
    'Allocated',
    'Unhealthy PodFailed',
    aPod({ reason: 'Evicted', ...exited(137, 'ContainerStatusUnknown') }),
    'failed Evicted',
  ],
  ['a deleted match', 'Allocated', 'Allocated', aPod(RUNNING), 'finished Deleted'],
  ['a deleted server that waited', 'PortAllocation', 'PortAllocation NoFreePort', undefined, 'removed Deleted'],
  ["an earlier leader's crash", undefined, 'Unhealthy GameExited', aPod(exited(3), GOING), 'failed GameExited 3'],
])('%s', (_, was, end, pod, expected) => {
  const [state, cause] = end.split(' ') as [GameServerState, string?];
  const { outcome, reason, exitCode } = factsOf(was, { state, reason: cause, message: 'Told.' }, pod);
  expect([outcome, reason, exitCode].join(' ').trim()).toBe(expected);
});

test("a record names the container that failed, and has its exit's time", () => {
  const finishedAt = '2027-01-01T00:30:00Z';
  const initContainerStatuses = [{ name: 'fetch', state: { terminated: { exitCode: 7, finishedAt } } }];
  const pod = aPod({ ...INIT_FAILED, initContainerStatuses });
  expect(factsOf('Scheduled', { state: 'Unhealthy', reason: 'PodFailed' }, pod)).toMatchObject({
    container: 'fetch',
    message: 'Container fetch exited with code 7.',
    nodeName: 'n',
    createdAt: creationTimestamp,
    endedAt: finishedAt,
  });
});

test.each([
  { rule: 'keeps 50 lines', log: `first\n${'x\n'.repeat(50)}`, end: 'x\n'.repeat(50).trim() },
  { rule: 'drops a line that the cut splits', log: `${'x'.repeat(5000)}\nlast\n`, end: 'last' },
  { rule: 'cuts a lone line between characters', log: `${'€'.repeat(5000)}!!`, end: `${'€'.repeat(1364)}!!` },
])("a log's end $rule", ({ log, end }) => {
  expect(endOf(log)).toBe(end);
});

test.each([
  { rule: 'stand in for an unread log', end: { noLog: 'No.' }, facts: { log: 'a\nb', message: 'Told.' } },
  { rule: 'are not said twice', end: { log: 'z\na\nb' }, facts: { log: 'z\na\nb', message: 'Told.' } },
  { rule: 'are added if the log lacks them', end: { log: '' }, facts: { log: '', message: 'Told. b' } },
])("an exit's last words $rule", ({ end, facts }) => {
  const before = factsOf('Ready', { state: 'Unhealthy', reason: 'Other', message: 'Told.' });
  expect(withLog(before, end, { exitCode: 1, message: 'a\nb\n' })).toEqual({ ...before, ...facts });
});

test.each([
  { rule: 'a container that has been restarted', status: RESTARTED, runs: ['crashed', 'new'], end: { log: 'crashed' } },
  { rule: 'one restarted since we looked', status: exited(2), runs: ['crashed', 'new'], end: { log: 'crashed' } },
  { rule: 'one that has not been yet', status: exited(2), runs: ['crashed'], end: { log: 'crashed' } },
  {
    rule: 'one that never ran',
    status: waiting('ErrImagePull'),
    runs: [],
    end: { noLog: 'Its container had not started.' },
  },
  {
    rule: 'one that the runtime has removed',
    status: RUNNING,
    runs: ['unable to retrieve container logs for containerd://3b'],
    end: { noLog: 'Its log could not be read: its container is gone.' },
  },
])('the log of $rule', async ({ status, runs, end }) => {
  const read = logReader({
    async stream({ query }, onText) {
      const text = runs.at(query!.previous ? -2 : -1);
      if (text === undefined) throw new KubeApiError({ code: 400 });
      onText(text);
    },
  });
  expect(await readLogEnd(read, aPod(status), { container: 'game', restarts: true }, signal)).toEqual(end);
});

test('no kubelet is asked that cannot answer', () => {
  const [node, pod] = [aNode('n'), aPod(RUNNING)];
  expect([
    whyUnreadable(undefined, undefined, pod),
    whyUnreadable('n', undefined, pod),
    whyUnreadable('n', { ...node, status: {} }, pod),
    whyUnreadable('n', node, undefined),
    whyUnreadable('n', node, pod),
  ]).toEqual(['It never had a node.', 'Its node is gone.', 'Its node was not Ready.', 'Its pod was gone.', undefined]);
});
