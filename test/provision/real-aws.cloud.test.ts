// What AWS's own documents, and its users, say that it does and no emulator does.
import { expect, test } from 'vitest';
import { SECOND } from '../../src/base/clock.js';
import { useCloud } from '../support/cloud.js';
import { failureOf, Operator } from '../support/operator.js';

const cloud = useCloud();
const me = new Operator(cloud);

const callsOf = (name: string) => cloud.calls.filter(({ action }) => action === name);

test('up waits for a gateway’s attachment to reach CreateRoute', async () => {
  cloud.inject({ kind: 'invisible', action: 'AttachInternetGateway', lagMs: 60 * SECOND });
  expect((await me.up({ minions: 0 })).problems).toEqual([]);
  expect(callsOf('CreateRoute').filter(({ params }) => params.GatewayId).length).toBeGreaterThan(3);
});

test('machines boot Debian’s newest release, and not its newer daily build', async () => {
  await me.up({ minions: 0 });
  const ImageIds = (await me.instances()).map(({ ImageId }) => ImageId!);
  expect((await cloud.ec2.describeImages({ ImageIds })).Images).toMatchObject([{ Name: 'debian-13-amd64-20260901-1' }]);
});

test('a launch that is larger than the whole vCPU quota still gets what fits', async () => {
  cloud.inject({ kind: 'quota', action: 'RunInstances', name: 'vcpus', limit: 9 });
  expect((await failureOf(me.up({ minions: 20 }))).message).toMatch(/Only 3 of 20 minions.*VcpuLimitExceeded/);
  expect(await me.instances('minion')).toHaveLength(3);
});

test('down waits out InvalidGroup.InUse', async () => {
  await me.up({ minions: 0 });
  cloud.inject({ kind: 'error', action: 'DeleteSecurityGroup', code: 'InvalidGroup.InUse', forMs: 10 * SECOND });
  await me.down();
  expect((await cloud.ec2.describeVpcs({ Filters: [{ Name: 'tag-key', Values: ['Name'] }] })).Vpcs).toEqual([]);
});

test('machines launch in an account whose defaults put tags in the instance metadata', async () => {
  await cloud.ec2.modifyInstanceMetadataDefaults({ InstanceMetadataTags: 'enabled' });
  expect((await me.up({ minions: 1 })).problems).toEqual([]);
  const [{ ImageId } = {}] = await me.instances();
  const TagSpecifications = [{ ResourceType: 'instance' as const, Tags: [{ Key: 'a/b', Value: '' }] }];
  await expect(cloud.ec2.runInstances({ ImageId, MinCount: 1, MaxCount: 1, TagSpecifications })).rejects.toThrow(
    "'a/b' is not a valid tag key",
  );
});

test('a launch that an earlier release sent without that option, and never heard back from, is not made twice', async () => {
  await me.up({ minions: 0 });
  const lift = cloud.inject({ kind: 'server-error', action: 'RunInstances' });
  await failureOf(me.grow());
  lift();
  cloud.inject({ kind: 'invisible', action: 'RunInstances', lagMs: 100 * SECOND, onlySearches: true });
  const body = new URLSearchParams({ Action: 'RunInstances', ...callsOf('RunInstances').at(-1)!.params });
  body.delete('MetadataOptions.InstanceMetadataTags');
  const authorization = `AWS4-HMAC-SHA256 Credential=testing/20270101/${cloud.region}/ec2/aws4_request`;
  await fetch(cloud.endpoint, { method: 'POST', headers: { authorization }, body });

  expect((await me.grow()).problems).toEqual([]);
  expect(callsOf('RunInstances').map(({ outcome }) => outcome)).toContain('IdempotentParameterMismatch');
  expect(await me.instances('minion')).toHaveLength(1);
});
