import type { Resource, Search, Tags } from '../aws/index.js';
import type { Settings } from '../config/index.js';

/** This tag alone means that a resource is ours. */
export const CLUSTER_TAG = 'kube-up.dev/cluster';
export const ROLE_TAG = 'kube-up.dev/role';
const GROUP_TAG = 'kube-up.dev/group';
/** Which of the masters, or of the subnets, a resource belongs to. Without it, the first. */
const SLOT_TAG = 'kube-up.dev/slot';
/** On each subnet in a VPC that is not the cluster's own: its four ranges, which other clusters there keep out of. */
export const RANGES_TAG = 'kube-up.dev/ranges';
/** On an empty subnet that only keeps a later zone's addresses free. Its value is that zone's slot. */
export const HOLDS_TAG = 'kube-up.dev/holds';
/** On a minion that was there before a restore. Its value is the backup's id. */
export const FENCED_TAG = 'kube-up.dev/fenced';

export type Role = 'master' | 'minion';

export function tagsFor({ name, tags }: Pick<Settings, 'name' | 'tags'>, role?: Role, group?: string): Tags {
  return {
    ...tags,
    Name: [name, role, group].filter(Boolean).join('-'),
    [CLUSTER_TAG]: name,
    ...(role && { [ROLE_TAG]: role }),
    ...(group && { [GROUP_TAG]: group }),
  };
}

export const ownedBy = (name: string): Search => ({ [`tag:${CLUSTER_TAG}`]: [name] });

export const hasRole = (role: Role, { tags }: Resource): boolean => tags[ROLE_TAG] === role;
export const isMaster = (resource: Resource): boolean => hasRole('master', resource);
export const isMinion = (resource: Resource): boolean => hasRole('minion', resource);
export const groupOf = ({ tags }: Resource): string | undefined => tags[GROUP_TAG];
export const isFenced = ({ tags }: Resource): boolean => FENCED_TAG in tags;
export const slotOf = ({ tags }: Resource): number => Number(tags[SLOT_TAG] ?? 0);
export const hasSlot = ({ tags }: Resource): boolean => SLOT_TAG in tags;
export const inSlot = (slot: number, tags: Tags): Tags => ({ ...tags, [SLOT_TAG]: String(slot) });
