import { sum } from '../../../base/collections.js';
import { AwsError, type Ec2Call, invalidValue, type Rule } from '../call.js';
import { filtersOf, valuesAt } from '../query.js';

const USER_DATA_BYTES = 16_384;
const GROUP_TEXT = /^[a-zA-Z0-9 ._\-:/()#,@[\]+=&;{}!$*]{0,255}$/;

function checkFilters({ params }: Ec2Call): void {
  const filters = filtersOf(params);
  if (sum(filters, ({ values }) => values.length) > 200) {
    throw new AwsError('FilterLimitExceeded', 'A call may have at most 200 filter values.');
  }
  if (filters.some(({ values }) => values.some((value) => value.length > 255))) {
    throw new AwsError('FilterLimitExceeded', 'A filter value may have at most 255 characters.');
  }
}

function checkPageSize({ action, params }: Ec2Call): void {
  if (params.MaxResults === undefined) return;
  if (valuesAt(params, /^\w+Id\.\d+$/).length > 0) {
    throw new AwsError('InvalidParameterCombination', 'MaxResults cannot be used with a list of ids.');
  }
  const most = action === 'DescribeRouteTables' || action === 'DescribeInstanceTypes' ? 100 : 1000;
  const size = Number(params.MaxResults);
  if (!(size >= 5 && size <= most)) throw invalidValue(`MaxResults must be between 5 and ${most}.`);
}

function checkTags({ params }: Ec2Call): void {
  const keys = valuesAt(params, /(^|\.)Tag\.\d+\.Key$/);
  if (keys.some((key) => key.length > 128)) throw invalidValue('A tag key may have at most 128 characters.');
  if (keys.some((key) => /^aws:/i.test(key))) throw invalidValue("Tag keys starting with 'aws:' are reserved.");
  if (valuesAt(params, /(^|\.)Tag\.\d+\.Value$/).some((value) => value.length > 256)) {
    throw invalidValue('A tag value may have at most 256 characters.');
  }
}

function checkGroupText({ action, params }: Ec2Call): void {
  if (!action.includes('SecurityGroup')) return;
  const bad = valuesAt(params, /^GroupName$|Description$/).find((value) => !GROUP_TEXT.test(value));
  if (bad !== undefined)
    throw invalidValue(`${JSON.stringify(bad)} is too long for a security group, or has a bad character.`);
  if (action === 'CreateSecurityGroup' && /^sg-/i.test(params.GroupName ?? '')) {
    throw invalidValue('A group name may not begin with sg-.');
  }
}

/** What EC2 refuses on sight, before it looks at any record. */
export const requestLimits: Rule = (call, next) => {
  const { UserData = '', ClientToken = '' } = call.params;
  checkFilters(call);
  checkPageSize(call);
  checkTags(call);
  checkGroupText(call);
  if (Buffer.byteLength(UserData, 'base64') > USER_DATA_BYTES) {
    throw invalidValue(`User data is limited to ${USER_DATA_BYTES} bytes`);
  }
  if (!/^[ -~]{0,64}$/.test(ClientToken)) throw invalidValue('A client token has at most 64 ASCII characters.');
  return next(call);
};
