# What the controller may do, and the priority that it gives to games.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: { name: kube-up-game }
description: Game servers. Only a system-critical pod can preempt one, and they preempt nothing.
value: 1000000000
preemptionPolicy: Never
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: kube-up-controller, namespace: kube-up-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: kube-up-controller }
rules:
  - apiGroups: [agones.dev]
    resources: [gameservers, gameserversets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [agones.dev]
    resources: [gameservers]
    verbs: [update]
  - apiGroups: [agones.dev]
    resources: [fleets]
    verbs: [get, list, watch, patch]
  - apiGroups: [agones.dev]
    resources: [fleets/status, gameserversets/status]
    verbs: [patch]
  - apiGroups: [autoscaling.agones.dev]
    resources: [fleetautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling.agones.dev]
    resources: [fleetautoscalers/status]
    verbs: [patch]
  # A policy's Secret needs a Role of its own: see src/install/allocator-clients.ts.
  - apiGroups: [multicluster.agones.dev]
    resources: [gameserverallocationpolicies]
    verbs: [list, watch]
  - apiGroups: [multicluster.agones.dev]
    resources: [gameserverallocationpolicies/status]
    verbs: [patch]
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, list, watch, create, delete]
  # To remember ended servers. RBAC cannot narrow the logs to those of games.
  - apiGroups: ['']
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [kube-up.dev]
    resources: [endedservers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ['']
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # To keep the pods that pull images out of a namespace's quota.
  - apiGroups: ['']
    resources: [resourcequotas]
    verbs: [list, watch]
  # To find an autoscaler's webhook.
  - apiGroups: ['']
    resources: [services]
    verbs: [get]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
  # A create cannot be limited by name.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    resourceNames: [agones-gameserver-safe-to-evict-false]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [kube-up-controller]
    verbs: [get, list, watch, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.allocation.agones.dev]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: kube-up-controller }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-up-controller }
subjects:
  - { kind: ServiceAccount, name: kube-up-controller, namespace: kube-up-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: kube-up-controller, namespace: kube-up-system }
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-up-controller]
    verbs: [get, list, watch, update]
  # With several masters, the leader lists the controllers that are alive.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kube-up-controller, kube-up-allocator]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [secrets]
    verbs: [create]
  - apiGroups: ['']
    resources: [secrets]
    resourceNames: [kube-up-allocator-ca, kube-up-controller-ca]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [kube-up-allocator-clients]
    verbs: [list, watch]
  # To pass on the word of fenced minions.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [kube-up-fence]
    verbs: [get, list, watch, patch]
  # To publish refused allocations. An apply names what it creates, so this create can be limited.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [kube-up-refusals]
    verbs: [get, create, patch]
  # For the agents.
  - apiGroups: ['']
    resources: [pods/resize]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: kube-up-controller, namespace: kube-up-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-up-controller }
subjects:
  - { kind: ServiceAccount, name: kube-up-controller, namespace: kube-up-system }
---
# To learn the certificate with which the API server calls the allocation API.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: kube-up-controller, namespace: kube-system }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader }
subjects:
  - { kind: ServiceAccount, name: kube-up-controller, namespace: kube-up-system }
---
# To tell a dead minion from one that only the probes cannot reach.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: kube-up-controller, namespace: kube-node-lease }
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: kube-up-controller, namespace: kube-node-lease }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: kube-up-controller }
subjects:
  - { kind: ServiceAccount, name: kube-up-controller, namespace: kube-up-system }
