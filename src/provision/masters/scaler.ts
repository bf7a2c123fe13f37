import { hasScaler } from '../../config/index.js';
import { waitForScaler } from '../../install/index.js';
import { SCALER_DOWN, type ScalerStatus } from '../../reports/scaler.js';
import type { GroupReport } from '../../reports/types.js';
import { type Facts, step } from '../graph/step.js';
import { settled } from '../minions/steps.js';
import { kubernetesApi as api } from './api.js';
import { serving } from './deploy.js';
import { mastersRunning as masters } from './instance.js';

/** What the scaler says of a group counts only if it went by the limits that are stored now. */
function statusOf({ settings, scaler }: Facts, name: string): ScalerStatus['groups'][number] | undefined {
  const { min, max } = settings.groups.find((group) => group.name === name) ?? {};
  const groups = scaler?.isRunning ? scaler.status?.groups : undefined;
  return groups?.find((group) => group.name === name && group.min === min && group.max === max);
}

export function groupReports(facts: Facts): GroupReport[] {
  return (facts.store.cluster?.settings.groups ?? []).map(({ name, size, min = size, max }) => {
    const { needed = null, reason = null } = statusOf(facts, name) ?? {};
    return { name, size, ...(max !== undefined && { scaling: { min, max, needed, reason } }) };
  });
}

export const scalerRunning = step({
  title: 'Scaler running',
  // Until a new master is admitted, Kubernetes still shows the scaler of the former one as running.
  needs: { api, serving, settled, masters },
  *review(facts) {
    const { isRunning = true, status } = facts.scaler ?? {};
    if (!isRunning) yield { ...SCALER_DOWN, tolerated: true };
    for (const problem of status?.problems ?? []) {
      const isOutdated = problem.code === 'group-at-limit' && !statusOf(facts, problem.subject);
      if (!isOutdated) yield { ...problem, tolerated: true };
    }
  },
  async run(context, { api, masters }) {
    const hasNewMaster = masters.some(({ id }) => !context.cluster?.nodes.has(id));
    if (hasScaler(context.settings) && (context.needsDeploy || hasNewMaster)) await waitForScaler(api, context);
  },
});
