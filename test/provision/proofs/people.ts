import { INSPECTOR_KEY } from '../../../src/local/front/index.js';
import type { TestCloud } from '../../support/cloud.js';
import { Operator } from '../../support/operator.js';

/** An operator with a key of their own, by which the front tells their calls from everyone else's. */
export function operatorNamed(accessKeyId: string, cloud: TestCloud) {
  const credentials = { ...cloud.credentials, accessKeyId };
  return new Operator(Object.create(cloud, { credentials: { value: credentials } }) as TestCloud);
}

/** For what a test only prepares or checks: the front spares the inspector its lag and its empty pages. */
export const inspector = (cloud: TestCloud) => operatorNamed(INSPECTOR_KEY, cloud);
