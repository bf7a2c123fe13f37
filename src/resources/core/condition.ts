export interface Condition {
  type: string;
  /** True, False or Unknown. */
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
  lastHeartbeatTime?: string;
}

interface HasConditions {
  status?: { conditions?: readonly Condition[] };
}

export const conditionOf = (object: HasConditions, type: string): Condition | undefined =>
  object.status?.conditions?.find((condition) => condition.type === type);

export const hasCondition = (object: HasConditions, type: string): boolean =>
  conditionOf(object, type)?.status === 'True';
