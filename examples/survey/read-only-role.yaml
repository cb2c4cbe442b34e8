# All that `tenure survey collect --kubeconfig` reads. It has no access to Secrets.
# Grant it with: kubectl create clusterrolebinding tenure-survey --clusterrole tenure-survey --user NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tenure-survey}
rules:
  - {apiGroups: [""], resources: [nodes, pods, namespaces, resourcequotas], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, daemonsets], verbs: [list]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, deviceclasses, resourceclaims], verbs: [list]}
  - {apiGroups: [nvidia.com], resources: [clusterpolicies], verbs: [list]}
  - apiGroups: [kueue.x-k8s.io]
    resources:
      - clusterqueues
      - localqueues
      - resourceflavors
      - cohorts
      - workloadpriorityclasses
      - topologies
      - workloads
    verbs: [list]
  - {apiGroups: [scheduling.volcano.sh], resources: [queues], verbs: [list]}
  - {apiGroups: [scheduling.run.ai], resources: [queues], verbs: [list]}
  - {apiGroups: [run.ai], resources: [projects], verbs: [list]}
  - {apiGroups: [monitoring.coreos.com], resources: [servicemonitors, prometheusrules], verbs: [list]}
  - {apiGroups: [grafana.integreatly.org], resources: [grafanadashboards], verbs: [list]}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames:
      - kueue-manager-config
      - volcano-scheduler-configmap
      - iks-ca-configmap
      - time-slicing-config
      - time-slicing-config-all
      - device-plugin-config
    verbs: [list]
