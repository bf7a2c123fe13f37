import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package-files.js';
import { accessesOf } from '../../../src/local/front/iam/accesses.js';
import { isAllowed } from '../../../src/local/front/iam/policy.js';
import { permissionFor } from '../../../src/local/front/s3/operations.js';
import { checkAccount, consoleLog, list, listBackups } from '../../../src/provision/index.js';
import { putBackup } from '../../support/backups.js';
import { useCloud } from '../../support/cloud.js';
import { masterIds, upAsFirstRelease } from '../../support/masters.js';
import { minionIds, Operator } from '../../support/operator.js';
import { makeProfile } from '../../support/profiles.js';
import { makeStudio } from '../../support/studio-vpc.js';

const cloud = useCloud();

interface Policy {
  Statement: { Sid: string; Effect: string; Action: string | string[] }[];
}

const readPolicy = (file = 'docs/iam-policy.json') => JSON.parse(readFileSync(packagePath(file), 'utf8')) as Policy;

function allowedActions(file?: string, sids = /./) {
  const { Statement } = readPolicy(file);
  return Statement.filter(({ Sid, Effect }) => Effect === 'Allow' && sids.test(Sid)).flatMap(({ Action }) => Action);
}

/** The permissions that the calls so far needed: their own, and those that AWS checks for some parameters. */
function neededActions() {
  return cloud.calls.flatMap(({ service, action, params }) => [
    `${service}:${service === 's3' ? permissionFor(action) : action}`,
    ...(action === 'DeleteObjects' ? ['s3:DeleteObjectVersion'] : []),
    ...('IamInstanceProfile.Name' in params ? ['iam:PassRole'] : []),
    ...('InstanceMarketOptions.MarketType' in params ? ['iam:CreateServiceLinkedRole'] : []),
  ]);
}

/** What the calls so far did in SSM, S3 and IAM to a resource that the policy does not name. */
async function outsideResources() {
  const account = { id: '123456789012', tagsOf: async () => ({}), roleIn: async () => undefined };
  const caller = { region: cloud.region, accessKeyId: '', authorization: '' };
  const accesses = cloud.calls.map(async ({ service, action, params }) => {
    if (service === 'ssm' || service === 's3') return accessesOf({ caller, service, action, params }, account);
    const { InstanceProfileName, RoleName } = params as Record<string, string>;
    const path = InstanceProfileName ? `instance-profile/${InstanceProfileName}` : `role/${RoleName}`;
    return service === 'iam'
      ? [{ action: `iam:${action}`, resource: `arn:aws:iam::${account.id}:${path}`, keys: {} }]
      : [];
  });
  const policy = readPolicy();
  return (await Promise.all(accesses)).flat().filter((access) => !isAllowed([policy], access));
}

test('the documented policy fits in one managed policy', () => {
  expect(JSON.stringify(readPolicy()).length).toBeLessThanOrEqual(6144);
});

test('the documented policy allows every call that the commands make, and nothing else', async () => {
  const me = new Operator(cloud);
  await cloud.ec2.createKeyPair({ KeyName: 'mine' });
  await makeProfile(cloud, 'nodes');
  cloud.inject({ kind: 'quota', name: 'vcpus', limit: 32 });
  await checkAccount(me.options());
  const report = await me.up({ minions: 2, sshKey: 'mine', instanceProfile: 'nodes', spot: true });
  const [master, minion] = report.nodes;
  await consoleLog({ ...me.options(), id: minionIds(report)[0]! });

  // Drift and changed settings, for the calls that only a repair makes.
  const { RouteTableId } = await me.routeTable();
  await cloud.ec2.replaceRoute({ RouteTableId, DestinationCidrBlock: minion!.podCidr!, InstanceId: master!.id });
  await cloud.ec2.stopInstances({ InstanceIds: [master!.id] });
  await cloud.pass(10_000);
  await me.up({ adminCidr: ['192.0.2.0/24'], tags: { team: 'games' } });

  await me.grow({ to: 3 });
  await me.shrink({ to: 1 });
  await me.status();
  await list(me.options());

  const Tags = [{ Key: 'kube-up.dev/cluster', Value: report.name }];
  const disk = { AvailabilityZone: report.zone!, Size: 8 };
  await cloud.ec2.createVolume({ ...disk, TagSpecifications: [{ ResourceType: 'volume', Tags }] });
  const [{ GroupId }, other] = [await me.securityGroup('master'), await me.securityGroup('minion')];
  const IpPermissions = [{ IpProtocol: '-1', UserIdGroupPairs: [{ GroupId: other.GroupId }] }];
  await cloud.ec2.authorizeSecurityGroupEgress({ GroupId, IpPermissions });
  await me.down();
  const withoutScaler = allowedActions(
    'docs/iam-policy.json',
    /^(?!OnlyForTheScaler|OnlyForBackups|OnlyForReplacingAMaster|OnlyToCheckYourVpc)/,
  );
  expect([...new Set(neededActions())].sort()).toEqual([...new Set(withoutScaler)].sort());

  const { vpc } = await makeStudio(cloud.ec2);
  const DhcpConfigurations = [{ Key: 'domain-name-servers', Values: ['AmazonProvidedDNS'] }];
  const { DhcpOptionsId } = (await cloud.ec2.createDhcpOptions({ DhcpConfigurations })).DhcpOptions!;
  await cloud.ec2.associateDhcpOptions({ VpcId: vpc, DhcpOptionsId });
  await me.up({ vpc }, { dryRun: true });

  await me.replace(masterIds(await upAsFirstRelease(cloud)));
  await me.up({ minions: 0, maxMinions: 1, backups: true });
  await cloud.s3.deletePublicAccessBlock({ Bucket: (await cloud.snapshot()).buckets[0]!.Name });
  await me.up({ tags: { team: 'games' } });
  await me.up({ masterProfile: 'nodes' });
  await me.up({ maxMinions: 'off', backups: false });
  await putBackup(cloud);
  await listBackups(me.options());
  await me.down();
  expect([...new Set(neededActions())].sort()).toEqual([...new Set(allowedActions())].sort());
  expect(await outsideResources()).toEqual([]);
});

test("a new default cluster goes up, grows, shrinks and goes down under the first release's policy", async () => {
  const released = allowedActions('test/interfaces/fixtures/format-1/iam-policy.json');
  const later = allowedActions().filter((action) => !released.includes(action));
  for (const action of later) cloud.inject({ kind: 'deny', action: action.split(':')[1] });
  const [me, empty] = [new Operator(cloud), await cloud.snapshot()];
  expect((await me.up()).problems).toEqual([]);
  expect(minionIds(await me.grow())).toHaveLength(3);
  expect(minionIds(await me.shrink({ to: 1 }))).toHaveLength(1);
  await me.down();
  expect(await cloud.snapshot()).toEqual(empty);
  // The vCPU check asks, and does without an answer.
  const optional = allowedActions('docs/iam-policy.json', /OnlyToCheckTheVcpuQuota/);
  expect(neededActions().filter((action) => ![...released, ...optional].includes(action))).toEqual([]);
});

test('the code can make no call that the test above does not see, but for those that only the masters make', () => {
  // The compiler lets through only the actions in this file's table.
  const table = readFileSync(packagePath('src', 'aws', 'actions.ts'), 'utf8').match(/(?<=')\w+:\w+(?=':)/g);
  const calls = allowedActions().filter(
    (action) => !['iam:PassRole', 'iam:CreateServiceLinkedRole', 's3:DeleteObject'].includes(action),
  );
  expect(table?.sort()).toEqual([...calls, 's3:PutObject', 'ssm:GetParameters'].sort());
  expect(allowedActions('docs/scaler-policy.json')).toEqual(
    expect.arrayContaining(['s3:PutObject', 'ssm:GetParameters']),
  );
});
