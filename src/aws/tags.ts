import type { Filter, ResourceType, Tag, TagSpecification } from '@aws-sdk/client-ec2';
import { chunks } from '../base/collections.js';
import { type Aws, ON_FRESH_IDS } from './client.js';

export type Tags = Readonly<Record<string, string>>;

export interface Resource {
  readonly id: string;
  readonly tags: Tags;
}

/** EC2's filters by name, such as `{ 'vpc-id': [id] }`. All must match. */
export type Search = Readonly<Record<string, readonly string[]>>;

export const filtersOf = (search: Search): Filter[] =>
  Object.entries(search).map(([Name, values]) => ({ Name, Values: [...values] }));

export const tagsFrom = (tags: readonly Tag[] = []): Tags =>
  Object.fromEntries(tags.map(({ Key = '', Value = '' }) => [Key, Value]));

export const tagList = (tags: Tags): { Key: string; Value: string }[] =>
  Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));

export const tagged = (tags: Tags, ...types: ResourceType[]): TagSpecification[] =>
  types.map((ResourceType) => ({ ResourceType, Tags: tagList(tags) }));

export async function addTags(aws: Aws, ids: readonly string[], tags: Tags): Promise<void> {
  for (const Resources of chunks(ids, 500)) {
    await aws.call('ec2:CreateTags', { Resources, Tags: tagList(tags) }, ON_FRESH_IDS);
  }
}

/** Finds what was made with these tags. The user's own are left out, since a filter reads `*` as a wildcard. */
export const searchFor = (tags: Tags): Search =>
  Object.fromEntries(
    Object.entries(tags)
      .filter(([key]) => key.startsWith('kube-up.dev/'))
      .map(([key, value]) => [`tag:${key}`, [value]]),
  );
