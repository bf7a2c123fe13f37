# For the Prometheus Operator: scrapes each controller and each scaler. docs/monitoring.md says how to use it.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: { name: kube-up, namespace: kube-up-system }
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: metrics }
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: metrics
      interval: 15s
      # Without it, a fleet's `namespace` would be overwritten with the controller's own.
      honorLabels: true
