# The API. It leads to the leader, which alone is ready.
apiVersion: v1
kind: Service
metadata:
  {{- include "tenure.meta" (list . "tenure") | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "tenure.selector" "server" | nindent 4 }}
  ports: [{name: api, port: {{ .Values.service.port }}, targetPort: api}]
---
# Standbys too: for the webhook, which needs no leader, and for Prometheus.
apiVersion: v1
kind: Service
metadata: {{- include "tenure.meta" (list . "tenure-replicas") | nindent 2 }}
spec:
  publishNotReadyAddresses: true
  selector: {{- include "tenure.selector" "server" | nindent 4 }}
  ports:
    - {name: metrics, port: 8642, targetPort: api}
    {{- if not .Values.observe }}
    - {name: webhook, port: 443, targetPort: webhook}
    {{- end }}
