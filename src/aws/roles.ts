// IAM: a role for EC2, its one inline policy, and the instance profile of the same name.
import type * as iam from '@aws-sdk/client-iam';
import { type Aws, type CallOptions, FAULT_PATIENCE_MS } from './client.js';
import { hasCode, required, unless } from './errors.js';
import { tagList, type Tags, tagsFrom } from './tags.js';

export interface PolicyStatement {
  readonly Sid: string;
  readonly Effect: 'Allow';
  readonly Action: readonly string[];
  readonly Resource: readonly string[];
  readonly Condition?: Readonly<Record<string, Readonly<Record<string, string>>>>;
}

export interface PolicyDocument {
  readonly Version: '2012-10-17';
  readonly Statement: readonly PolicyStatement[];
}

export interface IamRole {
  readonly arn: string;
  readonly tags: Tags;
}

export interface InstanceProfile {
  /** One that is made again under its old name has another. */
  readonly id: string;
  readonly tags: Tags;
  readonly role: { readonly name: string; readonly arn: string } | undefined;
}

const PolicyName = 'kube-up';

const TRUST_IN_EC2 = JSON.stringify({
  Version: '2012-10-17',
  Statement: [{ Effect: 'Allow', Principal: { Service: 'ec2.amazonaws.com' }, Action: 'sts:AssumeRole' }],
});

// The SDK adds "Exception" to IAM's codes.
const isAbsent = (error: unknown): boolean => hasCode(error, 'NoSuchEntityException');
const exists = (error: unknown): boolean => hasCode(error, 'EntityAlreadyExistsException');
const ON_FRESH_ENTITY: CallOptions = { notYet: isAbsent };

/** IAM's keys ignore case, so of two that differ only in that, the later is kept. */
export const asIamTags = (tags: Tags): Tags =>
  Object.fromEntries(new Map(Object.entries(tags).map((tag) => [tag[0].toLowerCase(), tag])).values());

export async function findRole(aws: Aws, RoleName: string): Promise<IamRole | undefined> {
  const role = (await unless(isAbsent, aws.call('iam:GetRole', { RoleName })))?.Role;
  return role && { arn: required(role.Arn, 'ARN'), tags: tagsFrom(role.Tags) };
}

/** Gives the role of that name, which may be one that was there before. */
export async function createRole(aws: Aws, RoleName: string, tags: Tags): Promise<IamRole> {
  const input = { RoleName, AssumeRolePolicyDocument: TRUST_IN_EC2, Tags: tagList(tags) };
  const created = await unless(exists, aws.call('iam:CreateRole', input));
  const { Role } = created ?? (await aws.call('iam:GetRole', { RoleName }, ON_FRESH_ENTITY));
  return { arn: required(Role?.Arn, 'ARN'), tags: created ? tags : tagsFrom(Role?.Tags) };
}

export async function tagRole(aws: Aws, RoleName: string, tags: Tags): Promise<void> {
  await aws.call('iam:TagRole', { RoleName, Tags: tagList(tags) });
}

export async function findRolePolicy(aws: Aws, RoleName: string): Promise<unknown> {
  const sent = (await unless(isAbsent, aws.call('iam:GetRolePolicy', { RoleName, PolicyName })))?.PolicyDocument;
  return sent && JSON.parse(decodeURIComponent(sent));
}

export async function putRolePolicy(aws: Aws, RoleName: string, policy: PolicyDocument): Promise<void> {
  const PolicyDocument = JSON.stringify(policy);
  await aws.call('iam:PutRolePolicy', { RoleName, PolicyName, PolicyDocument }, ON_FRESH_ENTITY);
}

/** IAM has no dry run. This deletes a policy that never exists, which is denied only to one who may not change the role. */
export async function tryChangingRole(aws: Aws, RoleName: string): Promise<void> {
  await unless(isAbsent, aws.call('iam:DeleteRolePolicy', { RoleName, PolicyName: 'kube-up-permission-check' }));
}

export async function deleteRole(aws: Aws, RoleName: string): Promise<void> {
  await unless(isAbsent, aws.call('iam:DeleteRolePolicy', { RoleName, PolicyName }));
  await deleteOnceFree(aws, () => aws.call('iam:DeleteRole', { RoleName }));
}

function toProfile({
  InstanceProfileId,
  Tags,
  Roles: [role] = [],
}: Partial<iam.InstanceProfile> = {}): InstanceProfile {
  return {
    id: required(InstanceProfileId, 'instance profile id'),
    tags: tagsFrom(Tags),
    role: role && { name: required(role.RoleName, 'role name'), arn: required(role.Arn, 'ARN') },
  };
}

export async function findProfile(aws: Aws, InstanceProfileName: string): Promise<InstanceProfile | undefined> {
  const found = await unless(isAbsent, aws.call('iam:GetInstanceProfile', { InstanceProfileName }));
  return found && toProfile(found.InstanceProfile);
}

/** Gives the profile of that name, which may be one that was there before. */
export async function createProfile(aws: Aws, InstanceProfileName: string, tags: Tags): Promise<InstanceProfile> {
  const input = { InstanceProfileName, Tags: tagList(tags) };
  const created = await unless(exists, aws.call('iam:CreateInstanceProfile', input));
  if (created) return { ...toProfile(created.InstanceProfile), tags };
  return toProfile(
    (await aws.call('iam:GetInstanceProfile', { InstanceProfileName }, ON_FRESH_ENTITY)).InstanceProfile,
  );
}

export async function tagProfile(aws: Aws, InstanceProfileName: string, tags: Tags): Promise<void> {
  await aws.call('iam:TagInstanceProfile', { InstanceProfileName, Tags: tagList(tags) });
}

/** A profile holds one role, so a repeat after a lost reply finds it full. */
export async function addRoleToProfile(aws: Aws, name: string): Promise<void> {
  try {
    await aws.call('iam:AddRoleToInstanceProfile', { InstanceProfileName: name, RoleName: name }, ON_FRESH_ENTITY);
  } catch (error) {
    const isFull = exists(error) || hasCode(error, 'LimitExceededException');
    if (!isFull || (await findProfile(aws, name))?.role?.name !== name) throw error;
  }
}

export async function removeRoleFromProfile(aws: Aws, InstanceProfileName: string, RoleName: string): Promise<void> {
  try {
    await aws.call('iam:RemoveRoleFromInstanceProfile', { InstanceProfileName, RoleName });
  } catch (error) {
    // Emulators differ in how they refuse a repeat.
    if ((await findProfile(aws, InstanceProfileName))?.role?.name === RoleName) throw error;
  }
}

export async function deleteProfile(aws: Aws, InstanceProfileName: string, { role }: InstanceProfile): Promise<void> {
  if (role) await removeRoleFromProfile(aws, InstanceProfileName, role.name);
  await deleteOnceFree(aws, () => aws.call('iam:DeleteInstanceProfile', { InstanceProfileName }));
}

/** IAM may see for a while longer what was just taken off it. */
async function deleteOnceFree(aws: Aws, call: () => Promise<unknown>): Promise<void> {
  const patienceWith = (error: unknown): number => (hasCode(error, 'DeleteConflictException') ? FAULT_PATIENCE_MS : 0);
  await unless(isAbsent, aws.retry(patienceWith, call));
}
