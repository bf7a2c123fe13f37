// Which instance profile an instance has.
import { type Aws, CONSISTENCY_PATIENCE_MS } from './client.js';
import { hasCode, isMissing, required, unless } from './errors.js';
import { isUnknownProfile } from './launch.js';
import { filtersOf } from './tags.js';

export interface Association {
  readonly id: string;
  readonly profile: string;
  /** EC2 goes by this, so a later profile of the same name gives the instance nothing. */
  readonly profileId: string | undefined;
}

export async function findAssociation(aws: Aws, instanceId: string): Promise<Association | undefined> {
  const all = await aws.pages(
    'ec2:DescribeIamInstanceProfileAssociations',
    { Filters: filtersOf({ 'instance-id': [instanceId] }) },
    (page) => page.IamInstanceProfileAssociations,
  );
  // While one replaces another, both are listed.
  const found = all.find(({ State }) => State === 'associating') ?? all.find(({ State }) => State === 'associated');
  const { Arn, Id: profileId } = found?.IamInstanceProfile ?? {};
  const profile = Arn?.split('/').at(-1) ?? '';
  return found && { id: required(found.AssociationId, 'association id'), profile, profileId };
}

/** IAM's names ignore case. */
export const isSameProfile = (a: string | undefined, b: string | undefined): boolean =>
  a?.toLowerCase() === b?.toLowerCase();

/**
 * Gives a running instance this profile, or none. It looks again before each attempt, since the last may have worked.
 * An association among `stale` is ended whatever it names, which is how AWS says to make EC2 read a profile afresh.
 */
export function setProfile(
  aws: Aws,
  InstanceId: string,
  Name: string | undefined,
  stale: readonly string[],
): Promise<void> {
  const isEarly = (error: unknown): boolean =>
    isUnknownProfile(error) || isMissing(error) || hasCode(error, 'IncorrectState', 'IncorrectInstanceState');
  return aws.retry(
    (error) => (isEarly(error) ? CONSISTENCY_PATIENCE_MS : 0),
    async () => {
      const found = await findAssociation(aws, InstanceId);
      const isStale = found !== undefined && stale.includes(found.id);
      if (isStale) await unless(isMissing, aws.call('ec2:DisassociateIamInstanceProfile', { AssociationId: found.id }));
      const { id: AssociationId, profile } = (isStale ? undefined : found) ?? {};
      if (isSameProfile(profile, Name)) return;
      const IamInstanceProfile = { Name };
      if (!AssociationId) await aws.call('ec2:AssociateIamInstanceProfile', { InstanceId, IamInstanceProfile });
      else if (Name) await aws.call('ec2:ReplaceIamInstanceProfileAssociation', { AssociationId, IamInstanceProfile });
      else await aws.call('ec2:DisassociateIamInstanceProfile', { AssociationId });
    },
  );
}
