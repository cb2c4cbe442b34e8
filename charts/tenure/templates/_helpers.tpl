{{/* A cluster has one gate, and so one Tenure: no name here depends on the release's. */}}

{{- define "tenure.labels" -}}
app.kubernetes.io/name: tenure
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes (list ROOT NAME). */}}
{{- define "tenure.clusterMeta" -}}
name: {{ index . 1 }}
labels: {{- include "tenure.labels" (index . 0) | nindent 2 }}
{{- end }}

{{- define "tenure.meta" -}}
namespace: {{ (index . 0).Release.Namespace | quote }}
{{ include "tenure.clusterMeta" . }}
{{- end }}

{{/* Takes the component. */}}
{{- define "tenure.selector" -}}
app.kubernetes.io/name: tenure
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "tenure.image" -}}
{{- $repository := required "image.repository is required: build the Dockerfile, push the image, and name it" .Values.image.repository -}}
image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "tenure.pullSecrets" -}}
imagePullSecrets:
{{- range .Values.image.pullSecrets }}
  - name: {{ quote . }}
{{- else }} []
{{- end }}
{{- end }}

{{/* Meets the `restricted` Pod Security Standard. Takes the user's number. */}}
{{- define "tenure.confined" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "tenure.hasAgents" -}}
{{ if or .Values.agent.enabled .Values.fabrics }}true{{ end }}
{{- end }}

{{- define "tenure.host" -}}
tenure.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "tenure.url" -}}
https://{{ include "tenure.host" . }}:{{ .Values.service.port }}
{{- end }}

{{- define "tenure.tlsSecret" -}}
{{- if eq .Values.tls.source "secret" -}}
{{ required "tls.source is `secret`, so tls.secret must name one" .Values.tls.secret }}
{{- else -}}
tenure-tls
{{- end }}
{{- end }}

{{- define "tenure.dnsNames" -}}
{{- $own := list (include "tenure.host" .) (printf "tenure-replicas.%s.svc" .Release.Namespace) "localhost" -}}
{{ concat $own .Values.tls.dnsNames | toJson }}
{{- end }}

{{/*
The generated certificate's Secret data, as JSON. It is made once for a rendering, since the webhook needs the
same authority. One in the cluster is kept while it has the right names; its authority is kept in any case.
*/}}
{{- define "tenure.generatedTls" -}}
{{- if not (hasKey .Release "tenureTls") -}}
  {{- $dns := include "tenure.dnsNames" . | fromJsonArray -}}
  {{- $ips := prepend .Values.tls.ipAddresses "127.0.0.1" -}}
  {{- $names := concat $dns $ips | join "," | b64enc -}}
  {{- $data := (lookup "v1" "Secret" .Release.Namespace "tenure-tls").data | default dict -}}
  {{- if ne (get $data "names") $names -}}
    {{- $ca := "" -}}
    {{- if hasKey $data "ca.key" -}}
      {{- $ca = buildCustomCert (get $data "ca.crt") (get $data "ca.key") -}}
    {{- else -}}
      {{- $ca = genCAWithKey "Tenure's authority" 3650 (genPrivateKey "ecdsa") -}}
    {{- end -}}
    {{- $leaf := genSignedCertWithKey "tenure" $ips $dns 3650 $ca (genPrivateKey "ecdsa") -}}
    {{- $data = dict "names" $names "ca.crt" (b64enc $ca.Cert) "ca.key" (b64enc $ca.Key) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key) -}}
  {{- end -}}
  {{- $_ := set .Release "tenureTls" $data -}}
{{- end -}}
{{ toJson .Release.tenureTls }}
{{- end }}

{{/* CEL over a pod's spec, whose path it takes. The webhook's `asks_for_gpus` says the same. */}}
{{- define "tenure.asksForGpus" -}}
(has({{ . }}.resourceClaims) || ({{ . }}.?containers.orValue([]) + {{ . }}.?initContainers.orValue([])).exists(c, has(c.resources) && has(c.resources.limits) && dyn(c.resources.limits).exists(r, (r == 'nvidia.com/gpu' || r.startsWith('nvidia.com/mig-')) && dyn(c.resources.limits)[r] != '0')))
{{- end }}

{{/* CEL. Takes `object` or `oldObject`. */}}
{{- define "tenure.isGated" -}}
{{ . }}.spec.?schedulingGates.orValue([]).exists(g, g.name == 'tenure/admission')
{{- end }}

{{- define "tenure.optedIn" -}}
namespaceSelector:
  matchExpressions: [{key: tenure/tenant, operator: Exists}]
{{- end }}
