import { describe, expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../../src/base/clock.js';
import type { Fault } from '../../../src/local/front/index.js';
import { useCloud } from '../../support/cloud.js';
import { failureOf, inspector, Operator } from '../../support/operator.js';

const cloud = useCloud();

const THROTTLED = { kind: 'error', code: 'RequestLimitExceeded', status: 503 } as const;
const USUAL = /^(ok|ParameterAlreadyExists|DependencyViolation|.*\.(NotFound|InUse))$/;

const firstStruck = () => cloud.calls.find(({ outcome }) => !USUAL.test(outcome));

/** A fault of one action starts at once. One of all AWS starts after the first launch, when there is a bill. */
async function strikeMidway(fault: Fault) {
  let lift: (() => void) | undefined;
  await cloud.reset({ onCall: ({ action }) => void (action === 'RunInstances' && (lift ??= cloud.inject(fault))) });
  if (fault.action) lift = cloud.inject(fault);
}

describe('a passing fault is waited out', () => {
  test.each<{ name: string; fault: Fault }>([
    { name: 'all of AWS answers 500 for 30 s', fault: { kind: 'server-error', forMs: 30 * SECOND } },
    { name: 'every reply is lost for 30 s', fault: { kind: 'drop-reply', forMs: 30 * SECOND } },
    { name: 'launches are throttled for 40 s', fault: { ...THROTTLED, action: 'RunInstances', forMs: 40 * SECOND } },
    {
      name: 'launches act and answer 500 for 30 s',
      fault: { kind: 'server-error', action: 'RunInstances', afterActing: true, forMs: 30 * SECOND },
    },
  ])('$name', async ({ fault }) => {
    await strikeMidway(fault);
    const { problems } = await new Operator(cloud).up({ minions: 2 });
    expect(firstStruck()).toBeDefined();
    expect(problems).toEqual([]);
    const { vpcs, gateways, addresses, instances } = await cloud.snapshot();
    const ours = vpcs.filter((vpc) => !vpc.IsDefault);
    expect([ours, gateways, addresses, instances].map(({ length }) => length)).toEqual([1, 1, 1, 3]);
  });
});

interface Lasting {
  name: string;
  run: (operator: Operator) => Promise<unknown>;
  fault: Fault;
  cause: RegExp;
  remedy: RegExp;
  billed: RegExp;
}

const grow = ({ grow }: Operator) => grow({ to: 2 });
const down = ({ down }: Operator) => down();
const UNLISTED = /Still billed.*whatever instances/;

const LASTING: Lasting[] = [
  {
    name: 'grow: one action is denied',
    run: grow,
    fault: { kind: 'deny', action: 'CreateRoute' },
    cause: /ec2:CreateRoute/,
    remedy: /iam-policy\.json/,
    billed: /Still billed.*3 instances.*1 Elastic IP/,
  },
  {
    name: 'grow: the credentials expire',
    run: grow,
    fault: { kind: 'expired-credentials' },
    cause: /credentials/,
    remedy: /Renew/,
    billed: UNLISTED,
  },
  {
    name: 'grow: there is no capacity',
    run: grow,
    fault: { kind: 'capacity', action: 'RunInstances', instances: 0 },
    cause: /InsufficientInstanceCapacity/,
    remedy: /instance types/,
    billed: /Still billed.*2 instances/,
  },
  {
    name: 'grow: the vCPU quota is used up',
    run: grow,
    fault: { kind: 'quota', action: 'RunInstances', name: 'vcpus', limit: 4 },
    cause: /quota.*VcpuLimitExceeded/,
    remedy: /Service Quotas/,
    billed: /Still billed.*2 instances/,
  },
  {
    name: 'grow: launches are throttled',
    run: grow,
    fault: { ...THROTTLED, action: 'RunInstances' },
    cause: /throttling ec2:RunInstances/,
    remedy: /Wait/,
    billed: /Still billed.*2 instances/,
  },
  {
    name: 'grow: all of AWS answers 500',
    run: grow,
    fault: { kind: 'server-error' },
    cause: /Internal/,
    remedy: /wait for it to pass/,
    billed: UNLISTED,
  },
  {
    name: 'shrink: terminations answer 500',
    run: ({ shrink }) => shrink({ to: 0 }),
    fault: { kind: 'server-error', action: 'TerminateInstances' },
    cause: /ec2:TerminateInstances/,
    remedy: /wait for it to pass/,
    billed: /Still billed.*2 instances/,
  },
  {
    name: 'down: terminations answer 500',
    run: down,
    fault: { kind: 'server-error', action: 'TerminateInstances' },
    cause: /2 instances.*ec2:TerminateInstances/,
    remedy: /wait for it to pass/,
    billed: /Still billed.*2 instances/,
  },
  {
    name: 'down: the address may not be released',
    run: down,
    fault: { kind: 'deny', action: 'ReleaseAddress' },
    cause: /Elastic IP.*ec2:ReleaseAddress/,
    remedy: /iam-policy\.json/,
    billed: /Still billed[^:]*: 1 Elastic IP/,
  },
];

describe('a lasting fault ends within a minute, with its cause, its remedy and the bill', () => {
  test.each(LASTING)('$name', async ({ run, fault, cause, remedy, billed }) => {
    await strikeMidway(fault);
    await inspector(cloud).up({ minions: 1 });
    const error = await failureOf(run(new Operator(cloud)));

    expect(error.message).toMatch(cause);
    expect(error.remedy).toMatch(remedy);
    expect(error.remedy).toMatch(billed);
    expect(cloud.clock.now() - firstStruck()!.at).toBeLessThanOrEqual(MINUTE);
  });

  test('up: a create that cannot be repeated safely keeps answering 500', async () => {
    cloud.inject({ kind: 'server-error', action: 'AllocateAddress' });
    const error = await failureOf(new Operator(cloud).up());
    expect(error.message).toContain('ec2:AllocateAddress');
    expect(error.remedy).toMatch(/wait for it to pass.*Nothing is billed/s);
    expect(cloud.clock.now() - firstStruck()!.at).toBeLessThanOrEqual(MINUTE);
  });
});
