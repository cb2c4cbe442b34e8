{{- if .Values.database.trial.enabled }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "tenure.meta" (list . "tenure-postgresql") | nindent 2 }}
  # The volume outlives the release, and holds this password.
  annotations: {helm.sh/resource-policy: keep}
immutable: true
{{- $kept := (lookup "v1" "Secret" .Release.Namespace "tenure-postgresql").data }}
data: {{ $kept | default (dict "password" (randAlphaNum 32 | b64enc)) | toJson }}
---
apiVersion: v1
kind: Service
metadata: {{- include "tenure.meta" (list . "tenure-postgresql") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "tenure.selector" "postgresql" | nindent 4 }}
  ports: [{name: postgresql, port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tenure.meta" (list . "tenure-postgresql") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tenure.selector" "postgresql" | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "tenure.selector" "server" | nindent 14 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "tenure.meta" (list . "tenure-postgresql") | nindent 2 }}
spec:
  serviceName: tenure-postgresql
  selector:
    matchLabels: {{- include "tenure.selector" "postgresql" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tenure.selector" "postgresql" | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      priorityClassName: {{ quote .Values.server.priorityClassName }}
      nodeSelector: {{ toJson .Values.server.nodeSelector }}
      tolerations: {{ toJson .Values.server.tolerations }}
      {{- include "tenure.pullSecrets" . | nindent 6 }}
      # 999 is `postgres` in the official image.
      securityContext: {fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: postgresql
          image: {{ quote .Values.database.trial.image }}
          env:
            - {name: POSTGRES_USER, value: tenure}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: tenure-postgresql, key: password}}
            - {name: PGDATA, value: /data/postgresql}
          ports: [{name: postgresql, containerPort: 5432}]
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=tenure]}
            periodSeconds: 5
          {{- include "tenure.confined" 999 | nindent 10 }}
          resources: {requests: {cpu: 250m, memory: 256Mi}}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: sockets, mountPath: /var/run/postgresql}
            - {name: scratch, mountPath: /tmp}
      volumes: [{name: sockets, emptyDir: {}}, {name: scratch, emptyDir: {}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.database.trial.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ quote .Values.database.trial.storage }}}}
{{- end }}
