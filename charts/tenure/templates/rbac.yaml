{{/* Binds the account to the ClusterRole. Takes (list ROOT ACCOUNT ROLE). */}}
{{- define "tenure.binding" -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ index . 2 }}}
subjects: [{kind: ServiceAccount, namespace: {{ (index . 0).Release.Namespace | quote }}, name: {{ index . 1 }}}]
{{- end }}

apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tenure.meta" (list . "tenure") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "tenure.clusterMeta" (list . "tenure-server") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes, namespaces, pods], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims, resourceclaimtemplates], verbs: [get, list, watch]}
  # These two are questions about a caller's token. They store nothing.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- if .Values.observe }}
  - {apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [get, list, watch]}
  {{- else }}
  - {apiGroups: [""], resources: [pods], verbs: [patch, delete]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [create, delete]}
  {{- if .Values.fabrics }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "tenure.clusterMeta" (list . "tenure-server") | nindent 2 }}
{{ include "tenure.binding" (list . "tenure" "tenure-server") }}
{{- range $role := list "operator" "auditor" "tenant" "acceptor" }}
---
# The role of that name on Tenure's own API. It allows nothing in Kubernetes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "tenure.clusterMeta" (list $ (printf "tenure-%s" $role)) | nindent 2 }}
rules: [{apiGroups: [tenure], resources: [roles], resourceNames: [{{ $role }}], verbs: [act]}]
{{- end }}
---
# Whoever may make tokens in this namespace can act as the first operator.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tenure.meta" (list . "tenure-operator") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "tenure.clusterMeta" (list . "tenure-operator") | nindent 2 }}
{{ include "tenure.binding" (list . "tenure-operator" "tenure-operator") }}
---
# The agents' account has no right in Kubernetes. Its tokens only say which node they are on.
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tenure.meta" (list . "tenure-agent") | nindent 2 }}
automountServiceAccountToken: false
