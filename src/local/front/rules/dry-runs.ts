import { AwsError, type Caller, invalidValue, type Rule } from '../call.js';
import type { Upstream } from '../upstream.js';
import { readError } from '../wire.js';

export const unknownProfile = (): AwsError => invalidValue('Invalid IAM Instance Profile name');

/** A dry run changes nothing, and is always an error. That of a launch does look for the instance profile. */
export function dryRuns(send: Upstream['send']): Rule {
  async function lacksProfile({ authorization }: Caller, InstanceProfileName: string): Promise<boolean> {
    const reply = await send(
      { authorization: authorization.replace('/ec2/', '/iam/'), 'content-type': 'application/x-www-form-urlencoded' },
      new URLSearchParams({ Action: 'GetInstanceProfile', Version: '2010-05-08', InstanceProfileName }).toString(),
    );
    return reply.status >= 300 && readError(reply).code === 'NoSuchEntity';
  }

  return async (call, next) => {
    const { DryRun, 'IamInstanceProfile.Name': profile } = call.params;
    if (DryRun !== 'true') return next(call);
    if (profile && (await lacksProfile(call.caller, profile))) throw unknownProfile();
    throw new AwsError('DryRunOperation', 'Request would have succeeded.', 412);
  };
}
