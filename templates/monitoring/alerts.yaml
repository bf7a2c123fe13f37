# Prometheus alert rules for one kube-up cluster. docs/monitoring.md says how to load them.
groups:
  - name: kube-up-players
    rules:
      - alert: KubeUpAllocationsRefused
        expr: sum by (namespace, fleet_name) (increase(kube_up_allocations_refused_total[5m])) > 0
        labels: { severity: critical }
        annotations:
          summary: Requests for a server of {{ $labels.namespace }}/{{ $labels.fleet_name }} were refused.
          description: Run `kube-up status`, which gives the cause for a minute after the last refusal.
      - alert: KubeUpFleetNothingReady
        expr: max by (subject) (kube_up_problems{code="fleet-nothing-ready"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The fleet {{ $labels.subject }} has no Ready server.
          description: It is full, or its game never gets Ready. `kube-up status` says which.
      - alert: KubeUpFleetStuck
        expr: max by (subject) (kube_up_problems{code="fleet-stuck"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The fleet {{ $labels.subject }} cannot reach its size or its new version.
          description: Run `kube-up status` for the cause.
      - alert: KubeUpAutoscalerAtLimit
        expr: max by (subject) (kube_up_problems{code="autoscaler-at-limit"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The autoscaler {{ $labels.subject }} is at its maximum, and short of its buffer.
          description: Raise maxReplicas or maxCapacity in its policy.
      - alert: KubeUpAutoscalerStuck
        expr: max by (subject) (kube_up_problems{code="autoscaler-stuck"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The autoscaler {{ $labels.subject }} cannot scale.
          description: Its fleet is missing, or its policy fails. `kube-up status` says which.
      - alert: KubeUpServersFailing
        expr: sum by (namespace, fleet_name) (increase(agones_gameservers_total{type=~"Unhealthy|Error"}[10m])) >= 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Servers of {{ $labels.namespace }}/{{ $labels.fleet_name }} keep failing.
          description: Run `kube-up list servers --ended` for their causes.
      - alert: KubeUpAllocationsSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(agones_gameserver_allocations_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than one allocation in a hundred takes over a second.
          description: Look at the master's CPU and disk. It may need a larger type.

  - name: kube-up-nodes
    rules:
      - alert: KubeUpNodeUnderPressure
        expr: max by (subject) (kube_up_problems{code="node-under-pressure"})
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The node {{ $labels.subject }} is short of memory, disk or process ids.
          description: Its kubelet may soon evict matches. `kube-up status` says what it lacks.
      - alert: KubeUpNodeUnreachable
        expr: max by (node) (kube_up_node_unreachable)
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The minion {{ $labels.node }} is Ready, but does not answer the controller.
          description: Allocation passes it over. Run `kube-up status`, which checks the security groups.
      - alert: KubeUpScalerHeldBack
        expr: max by (code) (kube_up_scaler_problems)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The scaler reports {{ $labels.code }}.
          description: Run `kube-up status` for the remedy.

  - name: kube-up-controller
    rules:
      - alert: KubeUpNoController
        expr: absent(kube_up_controller_leading == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No controller leads, or Prometheus cannot reach it.
          description: Matches go on, but no server is started or allocated. Run `kube-up status`.
      - alert: KubeUpApiErrors
        expr: >-
          sum(rate(agones_k8s_client_http_request_total{status_code=~"5..|429|<error>"}[5m]))
          / sum(rate(agones_k8s_client_http_request_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The Kubernetes API fails or turns away over 5% of the controller's requests.
          description: Read `kube-up logs controller`.
      - alert: KubeUpQueueBehind
        expr: histogram_quantile(0.9, sum by (queue_name, le) (rate(agones_k8s_client_workqueue_latency_seconds_bucket[5m]))) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Work waits over 5 s in the controller's queue {{ $labels.queue_name }}.
          description: Look at the master's CPU and disk. It may need a larger type.
