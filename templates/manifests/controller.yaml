# The controller's pod, and the Services in front of it. `install` fills in $IMAGE, $BUNDLE and $SETTINGS.
# This is for one master. src/install/standbys.ts adapts it to several.
apiVersion: v1
kind: Service
metadata: { name: kube-up-controller, namespace: kube-up-system }
spec:
  type: ClusterIP
  selector: { app: kube-up-controller }
  # The API server must reach the allocation API as soon as it is registered, which is before the pod is ready.
  publishNotReadyAddresses: true
  ports:
    - { name: tls, port: 8444, protocol: TCP }
    - { name: metrics, port: 8080, protocol: TCP }
---
apiVersion: v1
kind: Service
metadata: { name: kube-up-allocator, namespace: kube-up-system }
spec:
  selector: { app: kube-up-controller }
  ports:
    - { name: https, port: 443, targetPort: 8443, protocol: TCP }
---
# For a ServiceMonitor. It keeps its selector with several masters, so that Kubernetes lists every pod in its Endpoints.
apiVersion: v1
kind: Service
metadata:
  name: kube-up-controller-metrics
  namespace: kube-up-system
  labels: { app.kubernetes.io/name: kube-up-controller, app.kubernetes.io/component: metrics }
spec:
  clusterIP: None
  selector: { app: kube-up-controller }
  ports:
    - { name: metrics, port: 8080, protocol: TCP }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: kube-up-controller, namespace: kube-up-system }
spec:
  replicas: 1
  revisionHistoryLimit: 0
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: kube-up-controller }
  template:
    metadata:
      labels: { app: kube-up-controller }
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '8080'
    spec:
      serviceAccountName: kube-up-controller
      priorityClassName: system-cluster-critical
      nodeSelector: { kube-up.dev/role: master }
      tolerations:
        - operator: Exists
      # It needs no pod network, so it can start before there is one.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: controller
          image: $IMAGE
          command:
            - node
            - --eval
            - |
              const fs = require('node:fs');
              const code = require('node:zlib').gunzipSync(fs.readFileSync('/bundle/controller.mjs.gz'));
              fs.writeFileSync('/tmp/controller.mjs', code);
              import('/tmp/controller.mjs');
          env:
            - { name: KUBE_UP_CONTROLLER_SETTINGS, value: $SETTINGS }
            # Straight to the API server on this machine, with no wait for kube-proxy's rules.
            - name: KUBERNETES_SERVICE_HOST
              valueFrom:
                fieldRef: { fieldPath: status.hostIP }
            - { name: KUBERNETES_SERVICE_PORT, value: '6443' }
            - name: NODE_ADDRESS
              valueFrom:
                fieldRef: { fieldPath: status.hostIP }
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
          readinessProbe:
            httpGet: { host: 127.0.0.1, port: 8080, path: /readyz }
            periodSeconds: 1
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { host: 127.0.0.1, port: 8080, path: /healthz }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: bundle, mountPath: /bundle, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: bundle
          configMap: { name: $BUNDLE }
        - name: scratch
          emptyDir: {}
