import { describe, expect, test } from 'vitest';
import { Aws, type Manner, ON_FRESH_IDS } from '../../src/aws/client.js';
import { addRoleToProfile, createVpc, deleteBucket, findVpcs, getInstances, isRefusal } from '../../src/aws/index.js';
import { Pacer } from '../../src/aws/pacing.js';
import { MINUTE, SECOND } from '../../src/base/clock.js';
import { VirtualClock } from '../support/virtual-clock.js';

const refusal = (name: string, httpStatusCode = 400, message = 'No.') =>
  Object.assign(new Error(message), { name, $metadata: { httpStatusCode } });
const hangUp = Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });

/** An AWS whose answers are scripted. An error that is returned is thrown. */
function scripted(answer: (action: string, input: Record<string, unknown>, nth: number) => object, manner?: Manner) {
  const clock = new VirtualClock(0);
  const sent: { action: string; at: number }[] = [];
  const send = async (action: string, input: object) => {
    const reply = answer(action, input as Record<string, unknown>, sent.push({ action, at: clock.now() }));
    if (reply instanceof Error) throw reply;
    return reply as never;
  };
  const aws = new Aws({ region: 'eu-west-1', clock, pacer: new Pacer(clock), send }, manner);
  async function settle<T>(work: Promise<T>) {
    const outcome = work.catch((error: Error) => error);
    await clock.advance(10 * MINUTE);
    return outcome;
  }
  return { aws, clock, sent, settle };
}

describe('retries', () => {
  test('a refusal after an unanswered attempt does not prove that the call had no effect', async () => {
    const denied = refusal('UnauthorizedOperation', 403);
    const { aws, settle } = scripted((_action, _input, nth) => (nth === 1 ? hangUp : denied));
    const launch = () => settle(aws.call('ec2:RunInstances', { MinCount: 1, MaxCount: 1 }));
    expect([isRefusal(await launch()), isRefusal(await launch())]).toEqual([false, true]);
  });

  test.each([
    {
      fault: 'throttling',
      error: refusal('RequestLimitExceeded', 503),
      lastTry: 45 * SECOND,
      says: /keeps throttling/,
    },
    {
      fault: 'a server error',
      error: refusal('InternalError', 500),
      lastTry: 45 * SECOND,
      says: /failed \(InternalError/,
    },
    { fault: 'a lost connection', error: hangUp, lastTry: 45 * SECOND, says: /got no answer \(ECONNRESET/ },
    {
      fault: 'a fresh id',
      error: refusal('InvalidVpcID.NotFound'),
      lastTry: 2 * MINUTE,
      says: /InvalidVpcID.NotFound/,
    },
    { fault: 'no capacity', error: refusal('InsufficientInstanceCapacity', 500), lastTry: 0, says: /no capacity/ },
    {
      fault: 'a denial',
      error: refusal('UnauthorizedOperation', 403),
      lastTry: 0,
      says: /may not call ec2:CreateTags/,
    },
    { fault: 'expired credentials', error: refusal('RequestExpired'), lastTry: 0, says: /refused the credentials/ },
    { fault: 'a quota', error: refusal('VpcLimitExceeded'), lastTry: 0, says: /quota "VPCs per Region"/ },
    { fault: 'a new region', error: refusal('PendingVerification'), lastTry: 0, says: /still verifying the account/ },
    {
      fault: "spot's missing role",
      error: refusal('AuthFailure.ServiceLinkedRoleCreationNotPermitted', 403),
      lastTry: 0,
      says: /may not call/,
    },
    {
      fault: 'the Free plan',
      error: refusal('InvalidParameterCombination', 400, 'not eligible for Free Tier'),
      lastTry: 0,
      says: /Free plan/,
    },
  ])('$fault is tried for $lastTry ms, and then explained', async ({ error, lastTry, says }) => {
    const { aws, sent, settle } = scripted(() => error);
    const outcome = await settle(aws.call('ec2:CreateTags', { Resources: [], Tags: [] }, ON_FRESH_IDS));
    expect(outcome).toMatchObject({ name: 'AwsError', message: expect.stringMatching(says) });
    expect(sent.at(-1)!.at).toBeCloseTo(lastTry);
    expect(sent.length).toBeLessThan(60);
  });

  test('calls that fail together do not come back together', async () => {
    const { aws, sent, settle } = scripted((_action, _input, nth) => (nth <= 10 ? hangUp : {}));
    await settle(Promise.all(Array.from({ length: 10 }, () => aws.call('ec2:DescribeVpcs', {}))));
    expect(new Set(sent.slice(10).map(({ at }) => at)).size).toBe(10);
  });

  test('an unanswered create is looked for, and not sent again once it shows', async () => {
    const { aws, sent, settle } = scripted((action, _input, nth) =>
      action === 'ec2:CreateVpc' ? hangUp : { Vpcs: nth > 4 ? [{ VpcId: 'vpc-1' }] : [] },
    );
    expect(await settle(createVpc(aws, '10.0.0.0/16', {}))).toMatchObject({ id: 'vpc-1' });
    expect(sent.filter(({ action }) => action === 'ec2:CreateVpc')).toHaveLength(1);
  });

  test('a launch that is answered after Ctrl-C still gives its instances', async () => {
    const stop = new AbortController();
    const launched = { Instances: [{ InstanceId: 'i-1' }] };
    const answer = () => {
      stop.abort();
      return launched;
    };
    const { aws, settle } = scripted(answer, { signal: stop.signal });
    expect(await settle(aws.call('ec2:RunInstances', { MinCount: 1, MaxCount: 1 }))).toBe(launched);
  });

  test('a change that is refused beforehand is never sent, and a read does not ask', async () => {
    const lost = new Error('lost the lock');
    const { aws, sent, settle } = scripted(() => ({}), { beforeChange: () => Promise.reject(lost) });
    await aws.call('ec2:DescribeVpcs', {});
    expect(await settle(aws.call('ec2:DeleteVpc', { VpcId: 'vpc-1' }))).toBe(lost);
    expect(sent.map(({ action }) => action)).toEqual(['ec2:DescribeVpcs']);
  });
});

test("200 routes go as fast as EC2's bucket allows and no faster, and hold up no other action", async () => {
  const { aws, sent, settle } = scripted(() => ({}));
  const routes = Array.from({ length: 200 }, () => aws.call('ec2:CreateRoute', { RouteTableId: 'rtb-1' }));
  await settle(Promise.all([...routes, aws.call('ec2:DeleteVpc', { VpcId: 'vpc-1' })]));
  const times = sent.filter(({ action }) => action === 'ec2:CreateRoute').map(({ at }) => at);
  expect(times).toEqual(times.map((_, n) => Math.max(0, n - 49) * 200));
  expect(sent).toContainEqual({ action: 'ec2:DeleteVpc', at: 0 });
});

test('an empty page is not the end of a search', async () => {
  const pages = [{ Vpcs: [], NextToken: 'a' }, { NextToken: 'b' }, { Vpcs: [{ VpcId: 'vpc-1' }] }];
  expect(await findVpcs(scripted((_action, _input, nth) => pages[nth - 1]!).aws, {})).toMatchObject([{ id: 'vpc-1' }]);
});

test('one unknown id does not hide the other instances, and no filter has over 200 values', async () => {
  const ids = Array.from({ length: 450 }, (_, n) => `i-${n}`);
  const { aws } = scripted((_action, { InstanceIds, Filters }) => {
    if (InstanceIds) return refusal('InvalidInstanceID.NotFound');
    const [{ Values }] = Filters as [{ Values: string[] }];
    if (Values.length > 200) return refusal('FilterLimitExceeded');
    return { Reservations: [{ Instances: Values.filter((id) => id !== 'i-7').map((InstanceId) => ({ InstanceId })) }] };
  });
  expect(await getInstances(aws, ids)).toHaveLength(449);
});

describe('a bucket', () => {
  const bucket = { name: 'ours', account: '123456789012' };

  test('is deleted although S3 throttles one of its keys', async () => {
    const replies = [{ Errors: [{ Key: 'a', Code: 'SlowDown' }] }, refusal('BucketNotEmpty', 409), {}, {}];
    const { aws, settle } = scripted((action) =>
      action === 's3:ListBucketVersions' ? { Versions: [{ Key: 'a' }] } : replies.shift()!,
    );
    expect([await settle(deleteBucket(aws, bucket)), replies]).toEqual([undefined, []]);
  });

  const denied = refusal('AccessDenied', 403);
  test.each([
    { rule: 'is gone if the account does not list it', error: denied, listing: {}, isGone: true },
    {
      rule: 'is gone if it is in another region now',
      error: refusal('PermanentRedirect', 301),
      listing: {},
      isGone: true,
    },
    {
      rule: 'is there if the account lists it',
      error: denied,
      listing: { Buckets: [{ Name: 'ours' }] },
      isGone: false,
    },
    { rule: 'may be there if the list is denied too', error: denied, listing: denied, isGone: false },
  ])('that refuses us $rule', async ({ error, listing, isGone }) => {
    const { aws, settle } = scripted((action) => (action === 's3:ListAllMyBuckets' ? listing : error));
    expect(await settle(deleteBucket(aws, bucket))).toEqual(
      isGone ? undefined : expect.objectContaining({ code: error.name }),
    );
  });
});

test.each(['LimitExceededException', 'EntityAlreadyExistsException'])(
  '%s is no error if the profile has our role',
  async (code) => {
    const InstanceProfile = { InstanceProfileId: 'AIPA1', Roles: [{ RoleName: 'ours', Arn: 'arn' }] };
    const { aws, settle } = scripted((action) =>
      action === 'iam:GetInstanceProfile' ? { InstanceProfile } : refusal(code, 409),
    );
    expect(await settle(addRoleToProfile(aws, 'ours'))).toBeUndefined();
  },
);
