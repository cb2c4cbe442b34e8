# A master and a worker as one gang. Checked against PyTorchJob's schema; not run against its controller.
# Leave the operator's own gang scheduling off. Its Trainer v2 makes JobSets: see jobset.yaml.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {namespace: research, name: finetune}
spec:
  pytorchReplicaSpecs:
    Master: &replica
      replicas: 1
      restartPolicy: ExitCode   # makes a pod again after 143 or 137, as a preemption ends it
      template:
        metadata:
          labels: {tenure/group: finetune, tenure/group-size: "2"}
        spec:
          containers:
            - name: pytorch
              image: your-training-image
              resources:
                limits: {nvidia.com/gpu: 4}
    Worker: *replica
