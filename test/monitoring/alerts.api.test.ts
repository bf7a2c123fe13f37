import { execa } from 'execa';
import { expect, test } from 'vitest';
import { temporaryFile } from '../support/temporary.js';
import { alerts, ALERTS_FILE } from './templates.js';

type Series = Record<string, string>;

const steady = (value: number) => `${value}x30`;
const eachMinute = (amount: number) => `0+${amount}x30`;
const problem = (code: string) => `kube_up_problems{code="${code}", subject="arena"}`;
const lasting = (series: string) => ({ fires: { [series]: steady(1) }, quiet: { [series]: '_x18 1 1 stale' } });
const histogram = (name: string, bounds: [string, string], fastOf100: number, labels = ''): Series => ({
  [`${name}_bucket{le="${bounds[0]}"${labels}}`]: eachMinute(fastOf100),
  [`${name}_bucket{le="${bounds[1]}"${labels}}`]: eachMinute(100),
  [`${name}_bucket{le="+Inf"${labels}}`]: eachMinute(100),
});
const allocations = (fast: number) => histogram('agones_gameserver_allocations_duration_seconds', ['1', '2'], fast);
const waits = (fast: number) =>
  histogram('agones_k8s_client_workqueue_latency_seconds', ['5', '10'], fast, ', queue_name="servers"');
const requests = (code: string) => ({
  'agones_k8s_client_http_request_total{status_code="200"}': eachMinute(90),
  [`agones_k8s_client_http_request_total{status_code="${code}"}`]: eachMinute(10),
});
const REFUSED = 'kube_up_allocations_refused_total{namespace="games", fleet_name="arena"}';
const entered = (state: string) => `agones_gameservers_total{type="${state}", namespace="games", fleet_name="arena"}`;

/** What each alert must fire on, and a near miss. A sample is a minute, and the rules are judged in the 20th. */
const CASES: Record<string, { fires: Series; quiet: Series }> = {
  KubeUpAllocationsRefused: { fires: { [REFUSED]: '0x17 1x12' }, quiet: { [REFUSED]: '0x5 9x24' } },
  KubeUpFleetNothingReady: lasting(problem('fleet-nothing-ready')),
  KubeUpFleetStuck: lasting(problem('fleet-stuck')),
  KubeUpAutoscalerAtLimit: lasting(problem('autoscaler-at-limit')),
  KubeUpAutoscalerStuck: lasting(problem('autoscaler-stuck')),
  KubeUpServersFailing: {
    fires: { [entered('Unhealthy')]: eachMinute(1) },
    quiet: { [entered('Shutdown')]: eachMinute(9), [entered('Unhealthy')]: '0x12 2x17' },
  },
  KubeUpAllocationsSlow: { fires: allocations(95), quiet: allocations(100) },
  KubeUpNodeUnderPressure: lasting(problem('node-under-pressure')),
  KubeUpNodeUnreachable: lasting('kube_up_node_unreachable{node="i-1"}'),
  KubeUpScalerHeldBack: lasting('kube_up_scaler_problems{code="group-at-limit"}'),
  KubeUpNoController: {
    fires: { kube_up_controller_leading: '1x10 0x19' },
    quiet: {
      'kube_up_controller_leading{instance="old"}': '1x17 stale',
      'kube_up_controller_leading{instance="new"}': '_x19 1x10',
    },
  },
  KubeUpApiErrors: { fires: requests('<error>'), quiet: requests('409') },
  KubeUpQueueBehind: { fires: waits(50), quiet: waits(95) },
};

test('promtool accepts the rules', async () => {
  const { stdout } = await execa('promtool', ['check', 'rules', ALERTS_FILE]);
  expect(stdout).toContain(`SUCCESS: ${alerts.length} rules found`);
});

test('each alert fires on its cause, and not on a near miss', async () => {
  expect(Object.keys(CASES)).toEqual(alerts.map(({ alert }) => alert));
  const tests = Object.entries(CASES).flatMap(([alert, cases]) =>
    Object.entries(cases).map(([outcome, input]) => ({
      name: `${alert} ${outcome}`,
      interval: '1m',
      input_series: Object.entries(input).map(([series, values]) => ({ series, values })),
      promql_expr_test: [
        {
          expr: `count(ALERTS{alertname="${alert}", alertstate="firing"})`,
          eval_time: '20m',
          exp_samples: outcome === 'fires' ? [{ labels: '{}', value: 1 }] : [],
        },
      ],
    })),
  );
  const file = await temporaryFile(JSON.stringify({ rule_files: [ALERTS_FILE], tests }));
  expect((await execa('promtool', ['test', 'rules', file])).stdout).toContain('SUCCESS');
});
