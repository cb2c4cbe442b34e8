# With NVIDIA's DRA driver, on Kubernetes 1.34. Tenure makes the claim, for the very cards that it grants.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {namespace: research, name: two-gpus}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly: {deviceClassName: gpu.nvidia.com, count: 2}
---
apiVersion: v1
kind: Pod
metadata: {namespace: research, name: evaluate}
spec:
  restartPolicy: Never
  resourceClaims: [{name: gpus, resourceClaimTemplateName: two-gpus}]
  containers:
    - name: main
      image: busybox
      command: [sleep, "60"]
      resources:
        claims: [{name: gpus}]
