# A namespace opts in by naming its tenant. Its class is the default for its pods.
apiVersion: v1
kind: Namespace
metadata:
  name: research
  labels: {tenure/tenant: research, tenure/class: reserved}
---
apiVersion: v1
kind: Namespace
metadata:
  name: interns
  labels: {tenure/tenant: interns, tenure/class: burst}
---
# Lets research call Tenure's own API: kubectl -n research create token default --audience tenure
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: research, name: tenure-tenant}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenure-tenant}
subjects: [{kind: ServiceAccount, namespace: research, name: default}]
