{{- define "tenure.monitoringMeta" -}}
{{- $meta := include "tenure.meta" . | fromYaml -}}
{{ merge $meta (dict "labels" (index . 0).Values.monitoring.labels) | toYaml }}
{{- end }}

{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "tenure.monitoringMeta" (list . "tenure") | nindent 2 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tenure}
  endpoints:
    - port: metrics
      scheme: https
      tlsConfig:
        serverName: {{ include "tenure.host" . }}
        ca: {secret: {name: {{ include "tenure.tlsSecret" . | quote }}, key: ca.crt}}
      authorization:
        credentials:
          name: {{ required "monitoring.tokenSecret must name a Secret with an auditor's token" .Values.monitoring.tokenSecret | quote }}
          key: token
      # The alerts know the replicas by this.
      relabelings: [{action: replace, targetLabel: job, replacement: tenure}]
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "tenure.monitoringMeta" (list . "tenure") | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $meta := include "tenure.meta" (list . "tenure-dashboard") | fromYaml }}
  {{- merge $meta (dict "labels" (dict "grafana_dashboard" "1")) | toYaml | nindent 2 }}
data: {tenure.json: {{ .Files.Get "files/dashboard.json" | toJson }}}
{{- end }}
