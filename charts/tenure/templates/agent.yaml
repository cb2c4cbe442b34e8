{{- if include "tenure.hasAgents" . }}
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "tenure.meta" (list . "tenure-agent") | nindent 2 }}
spec:
  # An agent locks its state folder, so a node never has two.
  updateStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}
  selector:
    matchLabels: {{- include "tenure.selector" "agent" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tenure.selector" "agent" | nindent 8 }}
    spec:
      serviceAccountName: tenure-agent
      automountServiceAccountToken: false
      enableServiceLinks: false
      hostPID: true
      priorityClassName: {{ quote .Values.agent.priorityClassName }}
      nodeSelector: {{ toJson .Values.agent.nodeSelector }}
      tolerations: {{ toJson .Values.agent.tolerations }}
      {{- include "tenure.pullSecrets" . | nindent 6 }}
      containers:
        - name: agent
          {{- include "tenure.image" . | nindent 10 }}
          args:
            - agent
            - --url={{ include "tenure.url" . }}
            - --ca=/etc/tenure/ca/ca.crt
            - --token-file=/var/run/tenure/token
            - --state=/var/lib/tenure-agent/state
            - --kubelet=/var/lib/kubelet/pod-resources/kubelet.sock
            - --driver-root=/driver-root
            {{- range .Values.agent.restart }}
            - --restart={{ . }}
            {{- end }}
            {{- if .Values.agent.rescan }}
            - --rescan
            {{- end }}
          # NVIDIA's runtime would fail on a node that has no card yet. The host's own library is used instead.
          env: [{name: NVIDIA_VISIBLE_DEVICES, value: void}]
          securityContext: {privileged: true, runAsUser: 0, runAsNonRoot: false, readOnlyRootFilesystem: true}
          resources: {{ toJson .Values.agent.resources }}
          # The default is in /dev, which is the host's here.
          terminationMessagePath: /tmp/termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: token, mountPath: /var/run/tenure, readOnly: true}
            - {name: ca, mountPath: /etc/tenure/ca, readOnly: true}
            - {name: state, mountPath: /var/lib/tenure-agent}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
            - {name: driver, mountPath: /driver-root, readOnly: true, mountPropagation: HostToContainer}
            - {name: dev, mountPath: /dev}
      volumes:
        - name: token
          projected: {sources: [{serviceAccountToken: {audience: tenure, expirationSeconds: 3600, path: token}}]}
        - name: ca
          secret: {secretName: {{ include "tenure.tlsSecret" . | quote }}, items: [{key: ca.crt, path: ca.crt}]}
        - {name: state, hostPath: {path: /var/lib/tenure-agent, type: DirectoryOrCreate}}
        - {name: pod-resources, hostPath: {path: {{ printf "%s/pod-resources" .Values.agent.kubeletRoot | quote }}, type: Directory}}
        - {name: driver, hostPath: {path: {{ quote .Values.agent.driverRoot }}, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
{{- end }}
