import { expect, test } from 'vitest';
import { connectAws } from '../../../src/aws/index.js';
import type { ProgressEvent } from '../../../src/base/progress.js';
import { reportAfterChange } from '../../../src/provision/cluster-report.js';
import { withSession } from '../../../src/provision/session.js';
import { Store } from '../../../src/records/store.js';
import { useCloud } from '../../support/cloud.js';
import { failureOf, inspector, Operator, problemCodes } from '../../support/operator.js';
import { makeProfile } from '../../support/profiles.js';

const cloud = useCloud();
const RoleName = 'kube-up-masters-us-east-1-game';
const settings = { name: 'game' };
const SCALED = { ...settings, minions: 0, maxMinions: 2 };

async function state() {
  const { IamInstanceProfileAssociations = [] } = await cloud.ec2.describeIamInstanceProfileAssociations();
  const { Roles = [] } = await cloud.iam.listRoles();
  return {
    given: IamInstanceProfileAssociations.map(({ IamInstanceProfile }) => IamInstanceProfile!.Arn!.split('/')[1]),
    roles: Roles.map((role) => role.RoleName).sort(),
  };
}

const policy = async () =>
  decodeURIComponent((await cloud.iam.getRolePolicy({ RoleName, PolicyName: 'kube-up' })).PolicyDocument!);

const denyIam = () =>
  ['GetRole', 'GetRolePolicy', 'GetInstanceProfile'].map((action) => cloud.inject({ kind: 'deny', action }));

test("the role follows the settings of a live cluster, and the user's profiles are left alone", async () => {
  const me = new Operator(cloud);
  const minionsRole = await makeProfile(cloud, 'nodes');
  await makeProfile(cloud, 'mine');
  const users = ['mine-role', 'nodes-role'];
  await inspector(cloud).up({ ...settings, minions: 0, instanceProfile: 'nodes' });

  // Each of these takes effect, and its reply is lost.
  for (const action of [
    'CreateRole',
    'CreateInstanceProfile',
    'AddRoleToInstanceProfile',
    'ReplaceIamInstanceProfileAssociation',
    'RemoveRoleFromInstanceProfile',
    'DeleteRole',
  ]) {
    cloud.inject({ kind: 'drop-reply', action, times: 1 });
  }
  expect(problemCodes(await me.up(SCALED))).toEqual([]);
  expect(await state()).toEqual({ given: [RoleName], roles: [RoleName, ...users] });
  expect(await policy()).toContain(minionsRole);
  expect(await me.changesOf(() => me.up(settings))).toEqual([]);

  // IAM's reads may trail its writes.
  cloud.inject({ kind: 'error', action: 'GetRolePolicy', code: 'NoSuchEntity', status: 404, times: 1 });
  expect(problemCodes(await withSession(me.options({ settings }), reportAfterChange))).toEqual([]);

  await cloud.iam.deleteRolePolicy({ RoleName, PolicyName: 'kube-up' });
  expect(problemCodes(await me.status(settings))).toEqual(['role-differs']);
  await me.up({ ...settings, spot: true });
  expect(await policy()).toContain('spot.amazonaws.com');

  await me.up({ ...settings, masterProfile: 'mine' });
  expect(await state()).toEqual({ given: ['mine'], roles: users });
  expect(problemCodes(await me.up({ ...settings, maxMinions: 'off' }))).toEqual([]);
  expect(await state()).toEqual({ given: ['nodes'], roles: users });

  const before = cloud.calls.length;
  await me.down({ settings });
  expect(cloud.calls.slice(before).filter(({ service }) => service === 'iam')).toEqual([]);
});

test('a master gets keys again after its role or its profile was deleted and made anew', async () => {
  const me = new Operator(cloud);
  const { id } = (await inspector(cloud).up(SCALED)).nodes[0]!;
  const roleOfMaster = async () => (await cloud.front.credentialsOf(id))?.role;
  const associationId = async () =>
    (await cloud.ec2.describeIamInstanceProfileAssociations()).IamInstanceProfileAssociations![0]!.AssociationId;
  const empty = (InstanceProfileName: string, RoleName: string) =>
    cloud.iam.removeRoleFromInstanceProfile({ InstanceProfileName, RoleName });

  // EC2 would see the role only at its next refresh.
  const first = await associationId();
  await empty(RoleName, RoleName);
  expect(problemCodes(await me.up(settings))).toEqual([]);
  expect(await associationId()).not.toBe(first);

  // The first `up` stops once it has made the profile, so that only the ids tell.
  await empty(RoleName, RoleName);
  await cloud.iam.deleteInstanceProfile({ InstanceProfileName: RoleName });
  cloud.inject({ kind: 'deny', action: 'DisassociateIamInstanceProfile', times: 1 });
  cloud.inject({
    kind: 'error',
    action: 'CreateInstanceProfile',
    code: 'ConcurrentModification',
    status: 409,
    times: 1,
  });
  expect((await failureOf(me.up(settings))).message).toContain('DisassociateIamInstanceProfile');
  expect([await roleOfMaster(), problemCodes(await me.status(settings))]).toEqual([
    undefined,
    ['instance-profile-differs'],
  ]);
  expect([problemCodes(await me.up(settings)), await roleOfMaster()]).toEqual([[], RoleName]);

  await makeProfile(cloud, 'mine');
  await inspector(cloud).up({ ...settings, masterProfile: 'mine' });
  await empty('mine', 'mine-role');
  await cloud.iam.deleteInstanceProfile({ InstanceProfileName: 'mine' });
  await cloud.iam.deleteRole({ RoleName: 'mine-role' });
  await makeProfile(cloud, 'mine');
  expect(await roleOfMaster()).toBeUndefined();
  expect([problemCodes(await me.up(settings)), await roleOfMaster()]).toEqual([[], 'mine-role']);
});

test('what cannot work is refused before anything is stored', async () => {
  const me = new Operator(cloud);
  await makeProfile(cloud, 'nodes');
  const refusalOf = async (given: object) => {
    const { message, remedy } = await failureOf(me.up({ ...SCALED, ...given }));
    cloud.front.liftFaults();
    return `${message} ${remedy}`;
  };
  expect(await refusalOf({ masterProfile: 'absent' })).toMatch('no instance profile named "absent"');
  expect(await refusalOf({ masterProfile: 'nodes', instanceProfile: 'nodes' })).toMatch('games run on them');
  denyIam();
  expect(await refusalOf({})).toMatch(/iam:Get.*OnlyForTheScaler/);
  cloud.inject({ kind: 'deny', changing: true, mentions: RoleName });
  expect(await refusalOf({})).toMatch('OnlyForTheScaler');
  await cloud.iam.createRole({ RoleName, AssumeRolePolicyDocument: '{}' });
  expect(await refusalOf({})).toMatch("not this cluster's");
  expect(cloud.calls.filter(({ changing, outcome }) => changing && outcome === 'ok')).toEqual([]);

  expect((await me.down({ settings })).found).toBe(false);
  expect((await state()).roles).toContain(RoleName);
});

test('down ends the master first, then what the scaler launched last, and then the role', async () => {
  const empty = await cloud.snapshot();
  const me = new Operator(cloud);
  const [master, minion] = (await me.up({ ...SCALED, minions: 1 })).nodes;
  const outcomes = cloud.calls.filter(({ action }) => action === 'AssociateIamInstanceProfile');
  expect(outcomes.at(-1)?.outcome).toBe('ok');

  // One who may not read IAM can still use the cluster.
  const denials = denyIam();
  expect(problemCodes(await me.up(settings))).toEqual([]);
  denials.forEach((lift) => lift());

  // A scaler whose lease ran out in the middle of a launch, which searches will not list for a while.
  const { endpoint, region, clock } = cloud;
  const connection = await connectAws({
    endpoint,
    region,
    clock,
    credentials: cloud.credentials,
    onCall: () => undefined,
  });
  const { ImageId, SubnetId, Tags } = (await me.instances('minion'))[0]!;
  const launchLate = async () => {
    const store = await Store.read(connection.aws, 'game');
    await store.update('recent', { launches: [{ ...store.recent.launches.at(-1)!, token: 'late', at: clock.now() }] });
    cloud.inject({ kind: 'invisible', action: 'RunInstances', lagMs: 40_000, onlySearches: true });
    const TagSpecifications = [{ ResourceType: 'instance' as const, Tags }];
    await connection.aws.call('ec2:RunInstances', {
      ImageId,
      SubnetId,
      TagSpecifications,
      InstanceType: 'c7i.large',
      ClientToken: 'late',
      MinCount: 1,
      MaxCount: 1,
    });
  };
  let launching: Promise<void> | undefined;
  const progress = (event: ProgressEvent) => {
    if (event.kind === 'started' && event.step.includes('stops the scaler')) launching = launchLate();
  };
  // It gives the launch time to happen while the master still runs.
  cloud.inject({ kind: 'server-error', action: 'TerminateInstances', forMs: 5000 });
  const changes = await me.changesOf(() => me.down({ settings, progress }));
  await launching;
  connection.close();

  const ended = changes.filter(({ action, outcome }) => action === 'TerminateInstances' && outcome === 'ok');
  const ids = ended.map(({ params }) => Object.values(params));
  expect(ids).toEqual([[master!.id], expect.arrayContaining([minion!.id])]);
  expect(ids[1]).toHaveLength(2);
  expect(
    changes
      .filter(({ service }) => service !== 'ssm')
      .slice(-4)
      .map(({ action }) => action),
  ).toEqual(['RemoveRoleFromInstanceProfile', 'DeleteInstanceProfile', 'DeleteRolePolicy', 'DeleteRole']);
  expect(await cloud.snapshot()).toEqual(empty);
});

test('down finds the role of an up that stopped half-way, also with the records gone', async () => {
  const empty = await cloud.snapshot();
  const me = new Operator(cloud);
  const lift = cloud.inject({ kind: 'deny', action: 'PutRolePolicy' });
  await failureOf(me.up(SCALED));
  lift();
  expect(problemCodes(await me.status(settings))).toContain('role-missing');
  const { parameters, roles } = await cloud.snapshot();
  expect(roles).toHaveLength(1);
  await cloud.ssm.deleteParameters({
    Names: parameters.map(({ Name }) => Name!).filter((name) => !name.includes('/lock/')),
  });
  await cloud.pass(60_000);
  await me.down({ settings });
  expect(await cloud.snapshot()).toEqual(empty);
});
