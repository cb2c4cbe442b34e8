# A gang: both workers start together, or neither does.
apiVersion: batch/v1
kind: Job
metadata:
  namespace: research
  name: pretrain
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          command: [sh, -c, "echo worker $JOB_COMPLETION_INDEX; sleep 60"]
          resources:
            limits: {nvidia.com/gpu: 4}
