{{- define "tenure.hook" -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
{{ include "tenure.optedIn" . }}
clientConfig:
  {{- if .Values.webhook.url }}
  url: {{ quote .Values.webhook.url }}
  {{- else }}
  service: {namespace: {{ quote .Release.Namespace }}, name: tenure-replicas, port: 443}
  {{- end }}
  {{- if eq .Values.tls.source "generated" }}
  caBundle: {{ get (include "tenure.generatedTls" . | fromJson) "ca.crt" }}
  {{- else if eq .Values.tls.source "secret" }}
  {{- $found := (lookup "v1" "Secret" .Release.Namespace (include "tenure.tlsSecret" .)).data | default dict }}
  caBundle: {{ b64enc .Values.tls.caBundle | default (get $found "ca.crt") | required "no ca.crt was found in the Secret that tls.secret names: create it first, or give tls.caBundle" }}
  {{- end }}
{{- end }}

{{- if not .Values.observe }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {{- include "tenure.clusterMeta" (list . "tenure-governed") | nindent 2 }}
description: Pods that Tenure governs. They preempt nothing, and only the system's own pods outrank them.
value: 1000000000
preemptionPolicy: Never
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "tenure.clusterMeta" (list . "tenure") | nindent 2 }}
  {{- if eq .Values.tls.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/tenure
  {{- end }}
webhooks:
  # A pod that brings the gate is safe to accept while Tenure is down. This comes first, or it would also be
  # called for each pod that the next has gated.
  - name: gated-pods.admission.tenure
    {{- include "tenure.hook" . | nindent 4 }}
    failurePolicy: Ignore
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    matchConditions:
      - {name: gated, expression: {{ include "tenure.isGated" "object" | quote }}}
      - {name: gpus, expression: {{ include "tenure.asksForGpus" "object.spec" | quote }}}
  # Any other is refused while Tenure is down, and its controller tries again.
  - name: pods.admission.tenure
    {{- include "tenure.hook" . | nindent 4 }}
    failurePolicy: Fail
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    matchConditions:
      - {name: ungated, expression: {{ printf "!%s" (include "tenure.isGated" "object") | quote }}}
      - {name: gpus, expression: {{ include "tenure.asksForGpus" "object.spec" | quote }}}
      # The policy refuses these, and says why.
      - {name: unbound, expression: "!has(object.spec.nodeName)"}
  # A Job is accepted while Tenure is down, with the policy's warning.
  - name: jobs.admission.tenure
    {{- include "tenure.hook" . | nindent 4 }}
    failurePolicy: Ignore
    rules: [{apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs]}]
    matchConditions:
      - {name: gpus, expression: {{ include "tenure.asksForGpus" "object.spec.template.spec" | quote }}}
      - name: new-or-rewritten
        expression: >-
          oldObject == null || object.spec.template != oldObject.spec.template
          || object.spec.?podFailurePolicy != oldObject.spec.?podFailurePolicy
{{- end }}
