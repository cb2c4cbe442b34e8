{{- if eq .Values.tls.source "generated" }}
apiVersion: v1
kind: Secret
metadata: {{- include "tenure.meta" (list . "tenure-tls") | nindent 2 }}
type: kubernetes.io/tls
data: {{ include "tenure.generatedTls" . }}
{{- else if eq .Values.tls.source "cert-manager" }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "tenure.meta" (list . "tenure") | nindent 2 }}
spec:
  secretName: tenure-tls
  privateKey: {algorithm: ECDSA}
  dnsNames: {{ include "tenure.dnsNames" . }}
  ipAddresses: {{ prepend .Values.tls.ipAddresses "127.0.0.1" | toJson }}
  issuerRef: {{ .Values.tls.issuerRef | default (dict "name" "tenure") | toJson }}
{{- if not .Values.tls.issuerRef }}
---
# Running pods hold the authority's certificate, so it must outlast the server's.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "tenure.meta" (list . "tenure-self-signed") | nindent 2 }}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "tenure.meta" (list . "tenure-authority") | nindent 2 }}
spec:
  secretName: tenure-authority
  isCA: true
  commonName: Tenure's authority
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: tenure-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "tenure.meta" (list . "tenure") | nindent 2 }}
spec: {ca: {secretName: tenure-authority}}
{{- end }}
{{- end }}
