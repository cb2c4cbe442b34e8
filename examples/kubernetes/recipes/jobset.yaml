# Two Jobs that start as one gang. Checked against JobSet's schema; not run against its controller.
# The group's name must be unique in the namespace, and its size counts the GPU pods of all the Jobs.
# Do not use `startupPolicy: InOrder` or `dependsOn`: the first Job would wait for pods that never come.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {namespace: research, name: slices}
spec:
  replicatedJobs:
    - name: workers
      replicas: 2
      template:
        spec:
          completions: 2
          parallelism: 2
          backoffLimit: 0
          template:
            metadata:
              labels: {tenure/group: slices, tenure/group-size: "4"}
            spec:
              restartPolicy: Never   # JobSet's default is OnFailure, under which a preemption is a failure
              containers:
                - name: main
                  image: your-training-image
                  resources:
                    limits: {nvidia.com/gpu: 2}
