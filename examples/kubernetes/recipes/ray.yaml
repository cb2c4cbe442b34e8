# Ray's workers as one gang. Checked against KubeRay's schema; not run against its controller.
# The head has no GPU, so it starts at once and is not counted. With autoscaling, leave the two labels out,
# and each worker starts by itself.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {namespace: research, name: rollouts}
spec:
  headGroupSpec:
    rayStartParams: {num-gpus: "0"}
    template:
      spec:
        containers:
          - {name: head, image: your-ray-image}
  workerGroupSpecs:
    - groupName: gpus
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      rayStartParams: {}
      template:
        metadata:
          labels: {tenure/group: rollouts, tenure/group-size: "2"}
        spec:
          containers:
            - name: worker
              image: your-ray-image
              resources:
                limits: {nvidia.com/gpu: 4}
