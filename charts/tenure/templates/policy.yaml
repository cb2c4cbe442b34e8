{{/* Takes (list ROOT NAME ACTION). `tenure ungate` knows these names. */}}
{{- define "tenure.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "tenure.clusterMeta" . | nindent 2 }}
spec:
  policyName: {{ index . 1 }}
  validationActions: [{{ index . 2 }}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "tenure.clusterMeta" . | nindent 2 }}
{{- end }}

{{/* CEL. Takes the containers. NVIDIA's runtime gives no GPU for these three values. */}}
{{- define "tenure.namesNoDevices" -}}
{{ . }}.all(c, !has(c.env) || c.env.all(e, e.name != 'NVIDIA_VISIBLE_DEVICES' || (!has(e.valueFrom) && e.?value.orValue('') in ['', 'void', 'none'])))
{{- end }}

{{- if not .Values.observe }}
{{- $reserved := "'tenure/job', 'tenure/grant', 'tenure/worker', 'tenure/fence', 'tenure/notice'" }}
{{- $byHand := "NVIDIA_VISIBLE_DEVICES would give a container GPUs that it was not granted. Remove it, and ask for nvidia.com/gpu." }}
{{ include "tenure.policy" (list . "tenure-new-pods" "Deny") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "tenure.optedIn" . | nindent 4 }}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  variables:
    - {name: gpus, expression: {{ include "tenure.asksForGpus" "object.spec" | quote }}}
  validations:
    - expression: "!has(object.spec.nodeName) || !variables.gpus"
      message: Tenure chooses a GPU pod's node. Remove nodeName; a nodeSelector is honoured.
    - expression: {{ printf "%s || !variables.gpus" (include "tenure.isGated" "object") | quote }}
      message: A GPU pod must wait for Tenure, behind the scheduling gate tenure/admission.
    - expression: "object.spec.?preemptionPolicy.orValue('') == 'Never' || object.spec.?priority.orValue(0) <= 0 || !variables.gpus"
      message: A GPU pod may not preempt others. Set its priorityClassName to tenure-governed.
    - expression: "!has(object.metadata.annotations) || ![{{ $reserved }}].exists(k, k in object.metadata.annotations)"
      message: "Only Tenure sets the annotations {{ replace "'" "" $reserved }}."
    - expression: {{ include "tenure.namesNoDevices" "(dyn(object.spec.containers) + object.spec.?initContainers.orValue([]))" | quote }}
      message: {{ $byHand }}
---
{{ include "tenure.policy" (list . "tenure-changed-pods" "Deny") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "tenure.optedIn" . | nindent 4 }}
    # A write to the status can change labels and annotations too.
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status, pods/ephemeralcontainers]}
  # So a pin costs one comparison.
  matchConditions:
    - name: not-tenure
      expression: "request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:tenure'"
  variables:
    - {name: labels, expression: "object.metadata.?labels.orValue({})"}
    - {name: oldLabels, expression: "oldObject.metadata.?labels.orValue({})"}
    - {name: notes, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldNotes, expression: "oldObject.metadata.?annotations.orValue({})"}
  validations:
    - expression: {{ printf "!%s || %s" (include "tenure.isGated" "oldObject") (include "tenure.isGated" "object") | quote }}
      message: Only Tenure removes the scheduling gate tenure/admission. The pod's events say why it waits.
    - expression: >-
        variables.notes == variables.oldNotes
        || [{{ $reserved }}, 'tenure/claims'].all(k, variables.notes[?k] == variables.oldNotes[?k])
      message: "Only Tenure changes the annotations {{ replace "'" "" $reserved }}, tenure/claims."
    - expression: >-
        variables.labels == variables.oldLabels
        || [variables.labels, variables.oldLabels].all(m,
        m.all(k, !k.startsWith('tenure/') || variables.labels[?k] == variables.oldLabels[?k]))
      message: A pod's tenure/ labels cannot change. Make a new pod.
    - expression: {{ printf "!has(object.spec.ephemeralContainers) || %s" (include "tenure.namesNoDevices" "object.spec.ephemeralContainers.filter(c, !oldObject.spec.?ephemeralContainers.orValue([]).exists(o, o.name == c.name))") | quote }}
      message: {{ $byHand }}
---
{{ include "tenure.policy" (list . "tenure-bindings" "Deny") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "tenure.optedIn" . | nindent 4 }}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding, bindings]}]
  matchConditions:
    - {name: not-the-scheduler, expression: "request.userInfo.username != 'system:kube-scheduler'"}
  validations:
    # A binding does not show its pod. A scheduler is known by its right to bind in every namespace.
    - expression: "authorizer.group('').resource('pods').subresource('binding').check('create').allowed()"
      message: In a namespace that Tenure governs, only a scheduler of the whole cluster binds pods.
---
{{ include "tenure.policy" (list . "tenure-jobs" "Warn") }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    {{- include "tenure.optedIn" . | nindent 4 }}
    resourceRules: [{apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}]
  matchConditions:
    - {name: gpus, expression: {{ include "tenure.asksForGpus" "object.spec.template.spec" | quote }}}
  validations:
    # The webhook gives its own warning for the first two.
    - expression: >-
        object.spec.template.spec.restartPolicy != 'Never' || (has(object.spec.podFailurePolicy) && (
        size(object.spec.podFailurePolicy.rules) >= 20
        || object.spec.podFailurePolicy.rules.exists(r, r.?onPodConditions.orValue([]).exists(c, c.type == 'tenure/Interrupted'))))
      message: Tenure did not answer, so a preemption may count against this Job's backoffLimit.
{{- end }}
