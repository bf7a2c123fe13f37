import type { FleetAutoscaler } from '../../resources/index.js';
import type { ControllerContext } from '../context.js';
import { gauge } from '../metrics.js';

/** A gauge's values for one autoscaler, by the label `type` where it has one. */
type Values = number | Readonly<Record<string, number>>;

export function autoscalerMetrics(context: ControllerContext): void {
  const each = (metric: string, help: string, read: (autoscaler: FleetAutoscaler) => Values): void =>
    gauge(context, `agones_fleet_autoscalers_${metric}`, help, ['name', 'fleet_name', 'namespace', 'type'], () =>
      [...context.autoscalers.values()].flatMap((autoscaler) => {
        const { name, namespace = '' } = autoscaler.metadata;
        const labels = { name, namespace, fleet_name: autoscaler.spec.fleetName };
        const values = read(autoscaler);
        if (typeof values === 'number') return [[labels, values] as const];
        return Object.entries(values).map(([type, value]) => [{ ...labels, type }, value] as const);
      }),
    );
  each('able_to_scale', 'Whether it can size its fleet', ({ status }) => Number(status?.ableToScale ?? 0));
  each('limited', 'Whether its minimum or maximum decides the size', ({ status }) =>
    Number(status?.scalingLimited ?? 0),
  );
  each('current_replicas_count', 'Servers of its fleet', ({ status }) => status?.currentReplicas ?? 0);
  each('desired_replicas_count', 'The size that it asks for', ({ status }) => status?.desiredReplicas ?? 0);
  each('buffer_size', "Its Buffer policy's size", ({ spec }): Values => {
    const size = spec.policy.buffer?.bufferSize;
    if (size === undefined) return {};
    return typeof size === 'number' ? { count: size } : { percentage: parseInt(size) };
  });
  each('buffer_limits', "Its Buffer policy's bounds", ({ spec: { policy } }): Values =>
    policy.buffer ? { min: policy.buffer.minReplicas, max: policy.buffer.maxReplicas } : {},
  );
}
