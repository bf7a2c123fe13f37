import { KubeUpError, messageOf, systemCode } from '../base/errors.js';
import type { Action } from './actions.js';

const THROTTLED = [
  'ConcurrentModificationException',
  'RequestLimitExceeded',
  'SlowDown',
  'Throttling',
  'ThrottlingException',
  'TooManyUpdates',
];
const NO_CAPACITY = [
  'InsufficientInstanceCapacity',
  'InsufficientCapacity',
  'InsufficientHostCapacity',
  'UnfulfillableCapacity',
  'SpotMaxPriceTooLow',
  'Unsupported',
];
const NO_CREDENTIALS = ['CredentialsProviderError', 'TokenProviderError'];
const BAD_CREDENTIALS = [
  'AuthFailure',
  'ExpiredToken',
  'ExpiredTokenException',
  'InvalidAccessKeyId',
  'InvalidClientTokenId',
  'InvalidSignatureException',
  'RequestExpired',
  'RequestTimeTooSkewed',
  'SignatureDoesNotMatch',
  'UnrecognizedClientException',
];
const DENIED = [
  'UnauthorizedOperation',
  'AccessDenied',
  'AccessDeniedException',
  'AuthFailure.ServiceLinkedRoleCreationNotPermitted',
];

const QUOTAS: Readonly<Record<string, string>> = {
  VpcLimitExceeded: '"VPCs per Region" (L-F678F1CE)',
  InternetGatewayLimitExceeded: '"Internet gateways per Region"',
  AddressLimitExceeded: '"EC2-VPC Elastic IPs" (L-0263D0A3)',
  RouteLimitExceeded: '"Routes per route table" (L-93826ACB)',
  RulesPerSecurityGroupLimitExceeded: '"Inbound or outbound rules per security group"',
  VcpuLimitExceeded: 'on running on-demand vCPUs (L-1216C47A for the standard types)',
  TooManyBuckets: 'on general purpose buckets',
  InstanceLimitExceeded: 'on running instances',
  MaxSpotInstanceCountExceeded: 'on spot vCPUs (L-34B43A08 for the standard types)',
};

/** A call that AWS refused, or that got no answer. */
export class AwsError extends KubeUpError {
  override readonly name: string = 'AwsError';
  /** AWS's own code, or the system's if no answer came. */
  readonly code: string;
  /** The HTTP status of a refusal. */
  readonly status: number | undefined;

  constructor(
    private readonly action: Action,
    cause: unknown,
    /** An earlier attempt at the same call may have taken effect. */
    readonly followsDoubt = false,
    betterRemedy?: string,
  ) {
    const reply = (cause as { $metadata?: { httpStatusCode?: number } }).$metadata;
    // A reply that broke off half-way has a good status.
    const status = (reply?.httpStatusCode ?? 0) >= 300 ? reply?.httpStatusCode : undefined;
    const code = (status ? undefined : systemCode(cause)) ?? (cause instanceof Error ? cause.name : 'Error');
    const { message, remedy } = explain(action, code, status, messageOf(cause));
    super(message, { cause, remedy: betterRemedy ?? remedy });
    this.code = code;
    this.status = status;
  }

  /** The same refusal, from a caller that knows better what to do about it. */
  withRemedy(remedy: string): AwsError {
    return new AwsError(this.action, this.cause, this.followsDoubt, remedy);
  }
}

function explain(action: Action, code: string, status: number | undefined, said: string): Explanation {
  const detail = said && said !== code ? `${code}: ${said}` : code;
  if (NO_CREDENTIALS.includes(code)) {
    return {
      message: `Found no usable AWS credentials. ${said}`,
      remedy:
        'For AWS, run `aws configure` or `aws sso login`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. ' +
        'For a cluster on this machine, with no account, run `kube-up up --local`.',
    };
  }
  if (BAD_CREDENTIALS.includes(code)) {
    return {
      message: `AWS refused the credentials for ${action} (${detail})`,
      remedy: "Renew the credentials. Check too that this machine's clock is right and that the region is enabled.",
    };
  }
  if (DENIED.includes(code)) {
    return {
      message: `These credentials may not call ${action} (${detail})`,
      remedy: 'Attach the policy in docs/iam-policy.json, which has all that kube-up needs.',
    };
  }
  if (Object.hasOwn(QUOTAS, code)) {
    const fewer = " With the default types, a new account's 5 vCPUs are enough for `kube-up up --minions 1`.";
    return {
      message: `The account's quota ${QUOTAS[code]} is used up (${detail})`,
      remedy: `Free some of it, or ask AWS for more in Service Quotas.${code === 'VcpuLimitExceeded' ? fewer : ''}`,
    };
  }
  if (namesFreePlan(code, said)) {
    return {
      message: `The account is on AWS's Free plan, which does not launch this instance type (${detail})`,
      remedy: 'Move it to the paid plan.',
    };
  }
  if (code === 'PendingVerification') {
    return {
      message: `AWS is still verifying the account for this region (${detail})`,
      remedy: 'Wait for its email, which takes from minutes to 4 hours.',
    };
  }
  if (NO_CAPACITY.includes(code)) {
    return {
      message: `AWS has no capacity for ${action} (${detail})`,
      remedy: 'Wait, or name more instance types to fall back on.',
    };
  }
  if (THROTTLED.includes(code)) {
    return {
      message: `AWS keeps throttling ${action} (${detail})`,
      remedy: 'Wait for whatever else is calling it in this account to slow down.',
    };
  }
  if (status === undefined) {
    return {
      message: `${action} got no answer (${detail})`,
      remedy: 'Check the network, the region and the endpoint.',
    };
  }
  const remedy = status >= 500 ? 'The fault is on the side of AWS: wait for it to pass.' : undefined;
  return { message: `${action} failed (${detail})`, remedy };
}

// The plan refuses some images in nearly the same words.
const namesFreePlan = (code: string, said: string): boolean =>
  code === 'InvalidParameterCombination' && said.includes('Free Tier') && !said.includes('specified image');

interface Explanation {
  readonly message: string;
  readonly remedy: string | undefined;
}

export const hasCode = (error: unknown, ...codes: string[]): boolean =>
  error instanceof AwsError && codes.includes(error.code);

/** The id is unknown: gone, or too fresh for this call to see. */
export const isMissing = (error: unknown): boolean => error instanceof AwsError && error.code.endsWith('.NotFound');

export const isThrottled = (error: unknown): boolean => hasCode(error, ...THROTTLED);

export const isDenied = (error: unknown): boolean => hasCode(error, ...DENIED);

/** For `catch`. To a denial it adds what the call was for, and how to get the right. */
export const explainDenial =
  (purpose: string, remedy: string) =>
  (cause: unknown): never => {
    throw isDenied(cause) ? new KubeUpError(`${purpose} ${messageOf(cause)}`, { cause, remedy }) : cause;
  };

export const isBeyondFreePlan = (error: unknown): error is AwsError =>
  error instanceof AwsError && namesFreePlan(error.code, error.message);

/** Fewer instances may well launch. */
export const isOverLaunchQuota = (error: unknown): boolean =>
  hasCode(error, 'VcpuLimitExceeded', 'InstanceLimitExceeded', 'MaxSpotInstanceCountExceeded');

/** Another instance type may well launch. */
export const isOutOfCapacity = (error: unknown): boolean => hasCode(error, ...NO_CAPACITY) || isOverLaunchQuota(error);

/** Something still uses what was to be deleted. */
export const isInUse = (error: unknown): boolean =>
  hasCode(
    error,
    'DependencyViolation',
    'InvalidGroup.InUse',
    'InvalidIPAddress.InUse',
    'InvalidNetworkInterface.InUse',
    'VolumeInUse',
  ) ||
  // An attached interface gets a general code, so only the message tells.
  (hasCode(error, 'InvalidParameterValue') && messageOf(error).includes('currently in use'));

/** No answer came, or a server error that leaves open whether the call took effect. */
export function isUncertain(error: unknown): boolean {
  if (!(error instanceof AwsError) || isThrottled(error) || hasCode(error, ...NO_CAPACITY, ...NO_CREDENTIALS)) {
    return false;
  }
  return error.status === undefined || error.status >= 500;
}

/** AWS looked at the request and turned it down, and no earlier attempt at it can have worked either. */
export const isRefusal = (error: unknown): boolean =>
  error instanceof AwsError &&
  !error.followsDoubt &&
  !isUncertain(error) &&
  !hasCode(error, ...THROTTLED, ...BAD_CREDENTIALS, ...NO_CREDENTIALS);

/** The call's result, or nothing if it fails in a way that is as good as success. */
export async function unless<T>(isFine: (error: unknown) => boolean, call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (isFine(error)) return undefined;
    throw error;
  }
}

/** The SDK types every field of a reply as optional. */
export function required<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new KubeUpError(`AWS's reply has no ${what}.`);
  return value;
}
