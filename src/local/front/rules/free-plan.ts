import { AwsError, forActions, type Rule } from '../call.js';
import type { FrontContext } from '../context.js';

const FREE_TYPES = ['t3.micro', 't3.small', 't4g.micro', 't4g.small', 'c7i-flex.large', 'm7i-flex.large'];

export function freePlan({ faults }: FrontContext): Rule {
  return forActions({
    async RunInstances(call, next) {
      const { InstanceType = '', DryRun } = call.params;
      const isBound = faults.take('free-plan', call, ({ inDryRuns = false }) => inDryRuns || DryRun !== 'true');
      if (!isBound || FREE_TYPES.includes(InstanceType)) return next(call);
      throw new AwsError('InvalidParameterCombination', 'The specified instance type is not eligible for Free Tier.');
    },
  });
}
