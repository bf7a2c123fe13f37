spec:
  containers:
    - name: kube-controller-manager
      env: [{ name: GOGC, value: '200' }]
