import { expect, test } from 'vitest';
import { ec2Call, type Ec2Call } from '../../../src/local/front/call.js';
import { rememberingReads } from '../../../src/local/front/remembered-reads.js';

const call = (action: string, region = 'eu-west-1') => ec2Call({ region, accessKeyId: '', authorization: '' }, action);

test('a read is asked again only in another region, or after a change, though that change failed', async () => {
  let asked = 0;
  const ask = rememberingReads(async ({ action }: Ec2Call) => {
    if (action === 'CreateVpc') throw new Error('It may have acted');
    return { nth: ++asked };
  });
  (await ask(call('DescribeVpcs'))).nth = 99;
  expect(await ask(call('DescribeVpcs'))).toEqual({ nth: 1 });
  expect(await ask(call('DescribeVpcs', 'us-east-1'))).toEqual({ nth: 2 });
  await expect(ask(call('CreateVpc'))).rejects.toThrow();
  expect(await ask(call('DescribeVpcs'))).toEqual({ nth: 3 });
});
