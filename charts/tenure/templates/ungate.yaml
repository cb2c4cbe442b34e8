{{/*
It runs after the rest is deleted, when nothing gates a pod or taints a node any more, and likewise after an
upgrade from governing to observing. Its account exists only meanwhile.
*/}}
{{- $when := "post-delete" }}
{{- if .Values.observe }}
{{- $when = and (lookup "scheduling.k8s.io/v1" "PriorityClass" "" "tenure-governed") "post-upgrade" }}
{{- end }}
{{- if and $when .Values.uninstall.ungate }}
{{- $hook := dict "helm.sh/hook" $when "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tenure.meta" (list . "tenure-ungate") | nindent 2 }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "tenure.clusterMeta" (list . "tenure-ungate") | nindent 2 }}
  annotations: {{ toJson $hook }}
rules:
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [tenure], verbs: [delete]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [tenure-new-pods, tenure-changed-pods, tenure-bindings, tenure-jobs]
    verbs: [delete]
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaimtemplates], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "tenure.clusterMeta" (list . "tenure-ungate") | nindent 2 }}
  annotations: {{ toJson $hook }}
{{ include "tenure.binding" (list . "tenure-ungate" "tenure-ungate") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tenure.meta" (list . "tenure-ungate") | nindent 2 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "tenure.selector" "ungate" | nindent 8 }}
    spec:
      serviceAccountName: tenure-ungate
      restartPolicy: Never
      enableServiceLinks: false
      nodeSelector: {{ toJson .Values.server.nodeSelector }}
      tolerations: {{ toJson .Values.server.tolerations }}
      {{- include "tenure.pullSecrets" . | nindent 6 }}
      containers:
        - name: ungate
          {{- include "tenure.image" . | nindent 10 }}
          args: [ungate, --yes, --server-namespace={{ .Release.Namespace }}]
          {{- include "tenure.confined" 65532 | nindent 10 }}
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
