# The API server's queues. By default all service accounts share one, where allocation requests could fill every seat
# while they wait for the controller's writes, and those would wait behind its creates.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: { name: kube-up-allocations }
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 50
    lendablePercent: 50
    limitResponse: { type: Queue, queuing: { queues: 64, handSize: 8, queueLengthLimit: 100 } }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: { name: kube-up-allocation-writes }
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 50
    lendablePercent: 50
    limitResponse: { type: Queue, queuing: { queues: 1, handSize: 1, queueLengthLimit: 1000 } }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: { name: kube-up-allocations }
spec:
  matchingPrecedence: 1000
  priorityLevelConfiguration: { name: kube-up-allocations }
  distinguisherMethod: { type: ByUser }
  rules:
    - subjects: [{ kind: Group, group: { name: 'system:authenticated' } }]
      resourceRules:
        - { apiGroups: [allocation.agones.dev], resources: [gameserverallocations], verbs: [create], namespaces: ['*'] }
---
# Only an allocation is stored by an update. The controller's creates and patches stay in the queue of all service accounts.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: { name: kube-up-allocation-writes }
spec:
  matchingPrecedence: 1000
  priorityLevelConfiguration: { name: kube-up-allocation-writes }
  rules:
    - subjects: [{ kind: ServiceAccount, serviceAccount: { namespace: kube-up-system, name: kube-up-controller } }]
      resourceRules:
        - { apiGroups: [agones.dev], resources: [gameservers], verbs: [get, update], namespaces: ['*'] }
---
# A leader that cannot renew its lease stops allocating.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: { name: kube-up-leases }
spec:
  matchingPrecedence: 1000
  priorityLevelConfiguration: { name: leader-election }
  distinguisherMethod: { type: ByUser }
  rules:
    - subjects: [{ kind: ServiceAccount, serviceAccount: { namespace: kube-up-system, name: '*' } }]
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [kube-up-system]
