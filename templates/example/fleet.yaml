# The fleet that `kube-up --example` starts. The ConfigMap example-game holds game.mjs.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: example
  namespace: default
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: default
          containerPort: 7654
      template:
        spec:
          securityContext:
            runAsUser: 1000
            runAsNonRoot: true
          containers:
            - name: game
              image: docker.io/library/node:24.11.1-bookworm-slim
              command: [node, /game/game.mjs]
              resources:
                requests:
                  cpu: 10m
                  memory: 32Mi
              volumeMounts:
                - name: game
                  mountPath: /game
                  readOnly: true
          volumes:
            - name: game
              configMap:
                name: example-game
