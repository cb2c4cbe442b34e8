# A borrower. When research wants its GPUs back it is warned, leaves, and waits to run again.
apiVersion: batch/v1
kind: Job
metadata:
  namespace: interns
  name: sweep
  annotations: {tenure/limit: 4h}
spec:
  template:
    spec:
      restartPolicy: Never                # with this, a preemption uses up no retry
      terminationGracePeriodSeconds: 60   # SIGTERM comes this long before the notice ends
      containers:
        - name: main
          image: busybox
          # Save on SIGTERM, and exit 143: to Kubernetes, 0 would mean that the work is done.
          command: [sh, -c, "trap 'echo saving; exit 143' TERM; for step in $(seq 3600); do sleep 1; done"]
          resources:
            limits: {nvidia.com/gpu: 8}
