{{- if eq (empty .Values.database.secret) (not .Values.database.trial.enabled) }}
{{- fail "the ledger needs one database: give database.secret, or set database.trial.enabled" }}
{{- end }}
{{- if and .Values.observe .Values.fabrics }}
{{- fail "observe changes nothing, so it cannot have fabrics" }}
{{- end }}
{{- if and .Values.observe .Values.agent.enabled }}
{{- fail "observe changes nothing, so it cannot have agents" }}
{{- end }}
{{- $mode := ternary "observing" "governing" .Values.observe }}
{{- /* The server would not start, and the webhook would then refuse every GPU pod. */}}
{{- with (lookup "apps/v1" "Deployment" .Release.Namespace "tenure").spec }}
{{- if ne (get .template.metadata.labels "app.kubernetes.io/part-of") (print "tenure-" $mode) }}
{{- range (first .template.spec.containers).env }}
{{- if and $.Values.database.secret (eq (dig "valueFrom" "secretKeyRef" "name" "" .) $.Values.database.secret) (eq .name "TENURE_DATABASE") }}
{{- fail (printf "%s needs a ledger of its own: set database.secret to another Secret, which names another database" $mode) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- if not .Values.signingKey.secret }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "tenure.meta" (list . "tenure-signing-key") | nindent 2 }}
  # A ledger is served under no other key, and outlives the release.
  annotations: {helm.sh/resource-policy: keep}
immutable: true
{{- $kept := (lookup "v1" "Secret" .Release.Namespace "tenure-signing-key").data }}
data: {{ $kept | default (dict "signing-key.pem" (genPrivateKey "ed25519" | b64enc)) | toJson }}
{{- end }}
{{- with .Values.terms }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tenure.meta" (list $ "tenure-terms") | nindent 2 }}
data: {terms.yaml: {{ toJson . }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tenure.meta" (list . "tenure") | nindent 2 }}
spec:
  replicas: {{ .Values.server.replicas }}
  # Only the leader is ever ready. A rolling update would wait for ever, and a standby is no failure to progress.
  strategy: {type: Recreate}
  {{- if gt (int .Values.server.replicas) 1 }}
  progressDeadlineSeconds: 2147483647
  {{- end }}
  selector:
    matchLabels: {{- include "tenure.selector" "server" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tenure.selector" "server" | nindent 8 }}
        # `tenure ungate` waits until no pod governs.
        app.kubernetes.io/part-of: tenure-{{ $mode }}
    spec:
      serviceAccountName: tenure
      enableServiceLinks: false
      priorityClassName: {{ quote .Values.server.priorityClassName }}
      nodeSelector: {{ toJson .Values.server.nodeSelector }}
      tolerations: {{ toJson .Values.server.tolerations }}
      {{- include "tenure.pullSecrets" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tenure.selector" "server" | nindent 14 }}
      initContainers:
        # Tenure refuses a key that others can read, and a Secret's file cannot be given to one user.
        - name: signing-key
          {{- include "tenure.image" . | nindent 10 }}
          command: [install, -D, -m, "600", /etc/tenure/key/signing-key.pem, /var/lib/tenure/state/signing-key.pem]
          {{- include "tenure.confined" 65532 | nindent 10 }}
          resources: {{ toJson .Values.server.resources }}
          volumeMounts:
            - {name: key, mountPath: /etc/tenure/key, readOnly: true}
            - {name: state, mountPath: /var/lib/tenure}
      containers:
        - name: tenure
          {{- include "tenure.image" . | nindent 10 }}
          args:
            - serve
            - --kubernetes
            - --state=/var/lib/tenure/state
            - --listen=0.0.0.0:8642
            - --tls-cert=/etc/tenure/tls/tls.crt
            - --tls-key=/etc/tenure/tls/tls.key
            - --spare={{ .Values.spare }}
            {{- if include "tenure.hasAgents" . }}
            - --agent-account={{ .Release.Namespace }}/tenure-agent
            {{- end }}
            {{- if .Values.observe }}
            - --observe
            {{- else }}
            - --webhook=0.0.0.0:8643
            - --webhook-cert=/etc/tenure/tls/tls.crt
            - --webhook-key=/etc/tenure/tls/tls.key
            - --progress-url={{ include "tenure.url" . }}
            - --progress-ca=/etc/tenure/tls/ca.crt
            {{- end }}
            {{- range .Values.tolerate }}
            - {{ printf "--tolerate=%s" . | quote }}
            {{- end }}
            {{- range .Values.topology }}
            - {{ printf "--topology=%s=%s" .level .label | quote }}
            {{- end }}
            {{- range $name, $fabric := .Values.fabrics }}
            - {{ printf "--fabric=%s=%s" $name $fabric.url | quote }}
            {{- if $fabric.loginSecret }}
            - {{ printf "--fabric-login=%s=/etc/tenure/fabrics/%s.login" $name $name | quote }}
            {{- end }}
            {{- end }}
            {{- if .Values.fabricCaSecret }}
            - --fabric-ca=/etc/tenure/fabrics/ca.crt
            {{- end }}
            {{- range .Values.server.extraArgs }}
            - {{ quote . }}
            {{- end }}
            {{- if .Values.terms }}
            - /etc/tenure/terms/terms.yaml
            {{- end }}
          env:
            {{- if .Values.database.secret }}
            - name: TENURE_DATABASE
              valueFrom: {secretKeyRef: {name: {{ quote .Values.database.secret }}, key: url}}
            {{- else }}
            # A ledger either observes or governs. The observing one takes the database that initdb always makes.
            - name: TENURE_DATABASE
              value: postgresql://tenure@tenure-postgresql.{{ .Release.Namespace }}.svc/{{ ternary "postgres" "tenure" .Values.observe }}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: tenure-postgresql, key: password}}
            {{- end }}
            {{- range .Values.server.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: api, containerPort: 8642}
            {{- if not .Values.observe }}
            - {name: webhook, containerPort: 8643}
            {{- end }}
          # A first start after an upgrade replays the whole ledger.
          startupProbe:
            httpGet: {scheme: HTTPS, port: api, path: /healthz}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 900
          livenessProbe:
            httpGet: {scheme: HTTPS, port: api, path: /healthz}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {scheme: HTTPS, port: api, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 2
          {{- include "tenure.confined" 65532 | nindent 10 }}
          resources: {{ toJson .Values.server.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: state, mountPath: /var/lib/tenure}
            - {name: scratch, mountPath: /tmp}
            - {name: tls, mountPath: /etc/tenure/tls, readOnly: true}
            {{- if .Values.terms }}
            - {name: terms, mountPath: /etc/tenure/terms, readOnly: true}
            {{- end }}
            {{- if or .Values.fabrics .Values.fabricCaSecret }}
            - {name: fabrics, mountPath: /etc/tenure/fabrics, readOnly: true}
            {{- end }}
            {{- range .Values.server.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: state, emptyDir: {medium: Memory}}
        - {name: scratch, emptyDir: {}}
        - name: key
          secret: {secretName: {{ .Values.signingKey.secret | default "tenure-signing-key" | quote }}}
        - name: tls
          secret:
            secretName: {{ include "tenure.tlsSecret" . | quote }}
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}, {key: ca.crt, path: ca.crt}]
        {{- if .Values.terms }}
        - {name: terms, configMap: {name: tenure-terms}}
        {{- end }}
        {{- if or .Values.fabrics .Values.fabricCaSecret }}
        - name: fabrics
          projected:
            sources:
              {{- range $name, $fabric := .Values.fabrics }}
              {{- with $fabric.loginSecret }}
              - secret: {name: {{ quote . }}, items: [{key: login, path: {{ printf "%s.login" $name | quote }}}]}
              {{- end }}
              {{- end }}
              {{- with .Values.fabricCaSecret }}
              - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
        {{- end }}
        {{- range .Values.server.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
