import { expect, test } from 'vitest';
import { DAY } from '../../../src/base/clock.js';
import { UsageError } from '../../../src/base/errors.js';
import { CommandHints, kubeconfigFlag } from '../../../src/cli/hints.js';
import { grantReport, recordOf } from '../../../src/operations/access/grant-objects.js';
import { grantRequest } from '../../../src/operations/access/grant.js';
import { groupReportsOf, nodeProblems, nodeReportsOf } from '../../../src/reports/from-nodes.js';
import { NO_AGENT_TAINT } from '../../../src/resources/agent.js';
import type { Node } from '../../../src/resources/core/index.js';

test.each([
  [{ name: 'Support' }, 'cannot name a grant'],
  [{ name: '../support' }, 'cannot name a grant'],
  [{ name: 'a..b' }, 'cannot name a grant'],
  [{ name: 'a'.repeat(41) }, 'cannot name a grant'],
  [{ role: undefined }, 'needs --role'],
  [{ role: 'edit' }, 'expected view, deploy or admin'],
  [{ role: 'admin', namespace: 'arena' }, 'covers the whole cluster'],
  [{ role: 'deploy', namespace: 'kube-system' }, 'is a system namespace'],
  [{ role: 'deploy', namespace: 'kube-up-system' }, 'is a system namespace'],
  [{ expires: '9m' }, 'expected 10m to 3650d'],
  [{ expires: '30' }, 'expected 10m to 3650d'],
  [{ expires: '3651d' }, 'expected 10m to 3650d'],
])('%j is refused', (typed, why) => {
  const ask = () => grantRequest({ name: 'support', role: 'view', ...typed });
  expect(ask).toThrow(UsageError);
  expect(ask).toThrow(why);
});

test('a name may have dots, and an expiry days', () => {
  expect(grantRequest({ name: 'a.b-c', role: 'view', expires: '30d' }).lifetimeMs).toBe(30 * DAY);
});

test.each([
  ['never', true, 'active'],
  ['2030-01-01T00:00:01Z', true, 'active'],
  ['2030-01-01T00:00:00Z', true, 'expired'],
  ['never', false, 'unfinished'],
  ['', true, 'unfinished'],
])('a grant that expires %j, with its account %j, is %s', (expires, hasAccount, state) => {
  const record = recordOf({ name: 'support', role: 'view', deploysTo: [], account: 'grant-support-0' });
  Object.assign(record.metadata.annotations!, { 'kube-up.dev/expires': expires });
  expect(grantReport(record, hasAccount, Date.parse('2030-01-01T00:00:00Z')).state).toBe(state);
});

test("a suggested command names the kubeconfig, unless it is an operator's", () => {
  const hints = new CommandHints('kube-up', [kubeconfigFlag('my file')]);
  expect(['logs arena', 'logs master', 'grow 2'].map((words) => hints.command(words))).toEqual([
    "kube-up logs arena --kubeconfig 'my file'",
    'kube-up logs master',
    'kube-up grow 2',
  ]);
});

test("Nodes alone give the groups and their problems, and the scaler's drains are none", () => {
  const node = (name: string, group: string, ready: string, draining = false): Node => ({
    metadata: { name, labels: { 'kube-up.dev/group': group }, annotations: { 'kube-up.dev/draining': 'then' } },
    spec: { unschedulable: draining },
    status: { conditions: [{ type: 'Ready', status: ready }] },
  });
  const nodes = [node('d', 'scaled', 'True', true), node('b', 'fixed', 'True', true), node('a', 'fixed', 'Unknown')];
  const scaling = { min: 0, max: 5, needed: 0, reason: 'idle' };
  const scaler = { groups: [{ name: 'scaled', ...scaling }], problems: [], decisions: [] };
  expect(nodeReportsOf(nodes).map(({ id }) => id)).toEqual(['a', 'b', 'd']);
  expect(groupReportsOf(nodeReportsOf(nodes), scaler)).toEqual([
    { name: 'fixed', size: 1 },
    { name: 'scaled', size: 0, scaling },
  ]);
  expect(nodeProblems(nodes, scaler, 0).map(({ code, subject }) => `${subject} ${code}`)).toEqual([
    'b node-draining',
    'a node-not-ready',
  ]);
  const bare = node('e', 'scaled', 'True');
  bare.spec = { taints: [{ key: NO_AGENT_TAINT, effect: 'NoSchedule' }] };
  bare.metadata.creationTimestamp = new Date(0).toISOString();
  expect([0, DAY].map((now) => nodeProblems([bare], scaler, now)[0]?.code)).toEqual([undefined, 'agent-missing']);
});
