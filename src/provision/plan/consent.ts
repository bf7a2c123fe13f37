import { KubeUpError } from '../../base/errors.js';
import type { Confirm } from '../../base/progress.js';
import type { Place, Plan } from '../../reports/types.js';
import { describePlace } from '../session.js';
import { describeCost } from './cost.js';

const SIGNS = { create: '+', change: '~', delete: '-' } as const;

/** The plan for people, a line each. */
export function describePlan(place: Place, { changes, cautions = [], ...cost }: Plan): string[] {
  if (changes.length === 0) return [`Nothing to change in ${describePlace(place)}.`];
  return [
    `Plan for ${describePlace(place)}:`,
    ...changes.map(({ action, what }) => `  ${SIGNS[action]} ${what}`),
    ...describeCost(place, cost),
    ...cautions,
    ...(place.target === 'emulator'
      ? ['This is an emulator: it keeps records, nothing boots, and nothing is billed.']
      : []),
  ];
}

/** Asks once, and again only if the cluster has changed since, so that the plan or a warning is new. */
export class Consent {
  private readonly agreed = new Set<string>();

  constructor(
    private readonly place: Place,
    private readonly confirm: Confirm,
    private readonly prompt = 'Go ahead?',
  ) {}

  async require(plan: Plan, warnings: readonly string[] = []): Promise<void> {
    const points = [...plan.changes.map(({ action, what }) => `${action} ${what}`), ...warnings];
    if (points.every((point) => this.agreed.has(point))) return;
    const lines = [...describePlan(this.place, plan), ...warnings];
    if (!(await this.confirm({ lines, prompt: this.prompt }))) throw new DeclinedError('Nothing was changed.');
    for (const point of points) this.agreed.add(point);
  }
}

export class DeclinedError extends KubeUpError {}
