# The scaler, and what it may do in Kubernetes. `install` fills in $IMAGE, $BUNDLE and $SETTINGS.
apiVersion: v1
kind: ServiceAccount
metadata: { name: kube-up-scaler, namespace: kube-up-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: kube-up-scaler }
rules:
  - apiGroups: [agones.dev]
    resources: [gameservers, fleets]
    verbs: [list, watch]
  - apiGroups: ['']
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: ['']
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: ['']
    resources: [nodes]
    verbs: [list, watch, patch, update, delete]
  - apiGroups: ['']
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: kube-up-scaler }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-up-scaler }
subjects:
  - { kind: ServiceAccount, name: kube-up-scaler, namespace: kube-up-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: kube-up-scaler, namespace: kube-up-system }
rules:
  # A create cannot be limited by name.
  - apiGroups: ['', coordination.k8s.io]
    resources: [configmaps, events, leases]
    verbs: [create]
  - apiGroups: ['', coordination.k8s.io]
    resources: [configmaps, leases]
    resourceNames: [kube-up-scaler]
    verbs: [get, patch, update]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [kube-up-fence]
    verbs: [list, watch, patch]
  # The game that a new minion must host before an old one drains for it.
  - apiGroups: [agones.dev]
    resources: [gameservers]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: kube-up-scaler, namespace: kube-up-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-up-scaler }
subjects:
  - { kind: ServiceAccount, name: kube-up-scaler, namespace: kube-up-system }
---
# For the join tokens, whose names are not known beforehand.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: kube-up-scaler, namespace: kube-system }
rules:
  - apiGroups: ['']
    resources: [secrets]
    verbs: [list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: kube-up-scaler, namespace: kube-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-up-scaler }
subjects:
  - { kind: ServiceAccount, name: kube-up-scaler, namespace: kube-up-system }
---
apiVersion: v1
kind: Secret
metadata: { name: kube-up-scaler, namespace: kube-up-system }
data:
  settings: $SETTINGS
---
# For a ServiceMonitor.
apiVersion: v1
kind: Service
metadata:
  name: kube-up-scaler-metrics
  namespace: kube-up-system
  labels: { app.kubernetes.io/name: kube-up-scaler, app.kubernetes.io/component: metrics }
spec:
  clusterIP: None
  selector: { app: kube-up-scaler }
  ports:
    - { name: metrics, port: 8081, protocol: TCP }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: kube-up-scaler, namespace: kube-up-system }
spec:
  replicas: 1
  revisionHistoryLimit: 0
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: kube-up-scaler }
  template:
    metadata:
      labels: { app: kube-up-scaler }
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '8081'
    spec:
      serviceAccountName: kube-up-scaler
      priorityClassName: system-cluster-critical
      nodeSelector: { kube-up.dev/role: master }
      tolerations:
        - operator: Exists
      # The metadata service gives the master's role to no pod that has a network of its own.
      hostNetwork: true
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: scaler
          image: $IMAGE
          command:
            - node
            - --eval
            - |
              const fs = require('node:fs');
              fs.writeFileSync('/tmp/scaler.mjs', require('node:zlib').gunzipSync(fs.readFileSync('/bundle/scaler.mjs.gz')));
              import('/tmp/scaler.mjs');
          env:
            - name: KUBE_UP_SCALER_SETTINGS
              valueFrom:
                secretKeyRef: { name: kube-up-scaler, key: settings }
            - name: KUBERNETES_SERVICE_HOST
              valueFrom:
                fieldRef: { fieldPath: status.hostIP }
            - { name: KUBERNETES_SERVICE_PORT, value: '6443' }
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
          # It is ready once it has read the cluster in AWS.
          readinessProbe:
            httpGet: { host: 127.0.0.1, port: 8081, path: /readyz }
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { host: 127.0.0.1, port: 8081, path: /healthz }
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
            - { name: metadata-endpoint, mountPath: /etc/kube-up/metadata-endpoint, readOnly: true }
            - { name: aws-endpoint, mountPath: /etc/kube-up/aws-endpoint, readOnly: true }
      volumes:
        - name: bundle
          configMap: { name: $BUNDLE }
        - name: scratch
          emptyDir: {}
        - name: metadata-endpoint
          hostPath: { path: /etc/kube-up/metadata-endpoint, type: FileOrCreate }
        - name: aws-endpoint
          hostPath: { path: /etc/kube-up/aws-endpoint, type: FileOrCreate }
