# Each replica is a service, and starts by itself. Tenure's labels go on the pod's template.
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: research
  name: inference
spec:
  replicas: 2
  # An update then needs no spare GPU.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: {app: inference}
  template:
    metadata:
      labels: {app: inference, tenure/class: reserved}
    spec:
      containers:
        - name: main
          image: busybox
          command: [sh, -c, "trap 'exit 0' TERM; while sleep 1; do :; done"]
          resources:
            limits: {nvidia.com/gpu: 1}
