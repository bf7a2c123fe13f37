spec:
  containers:
    - name: etcd
      env: [{ name: GOGC, value: '200' }]
