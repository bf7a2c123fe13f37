import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packagePath } from '../../../src/base/package-files.js';
import { roleNameOf, rolePolicy } from '../../../src/provision/masters/role-policy.js';

test('the documented policy is the one that up writes', () => {
  const scope = { name: 'CLUSTER', partition: 'aws', region: 'REGION', account: 'ACCOUNT' };
  expect(JSON.parse(readFileSync(packagePath('docs', 'scaler-policy.json'), 'utf8'))).toEqual(
    rolePolicy({ ...scope, hasScaler: true, hasSpot: true, bucket: 'BUCKET', minionsRole: 'MINIONS_ROLE_ARN' }),
  );
});

test("each cluster's role has a name of its own that IAM takes", () => {
  const names = ['eu-west-1', 'ap-southeast-2'].flatMap((region) =>
    ['a', `${'a'.repeat(62)}1`, `${'a'.repeat(62)}2`].map((name) => roleNameOf({ name, region })),
  );
  expect(names[0]).toBe('kube-up-masters-eu-west-1-a');
  expect(new Set(names).size).toBe(6);
  for (const name of names) expect(name).toMatch(/^kube-up-masters-[\w.-]{1,48}$/);
});

test('the longest policy fits in an inline policy', () => {
  const scope = { name: 'a'.repeat(63), partition: 'aws', region: 'ap-southeast-2', account: '123456789012' };
  const uses = { hasScaler: true, hasSpot: true, bucket: 'b'.repeat(63), minionsRole: 'r'.repeat(606) };
  expect(JSON.stringify(rolePolicy({ ...scope, ...uses })).length).toBeLessThanOrEqual(10_240);
});

test('the role has only what the scaler or the backups need', () => {
  const scope = {
    name: 'game',
    partition: 'aws',
    region: 'eu-west-1',
    account: '1',
    hasSpot: false,
    minionsRole: 'nodes',
  };
  const servicesOf = (uses: { hasScaler: boolean; bucket: string | undefined }) =>
    new Set(
      rolePolicy({ ...scope, ...uses }).Statement.flatMap(({ Action }) => Action.map((one) => one.split(':')[0])),
    );
  expect(servicesOf({ hasScaler: true, bucket: undefined })).toEqual(new Set(['ec2', 'ecr', 'iam', 'ssm']));
  expect(servicesOf({ hasScaler: false, bucket: 'b' })).toEqual(new Set(['ecr', 's3', 'ssm']));
});
