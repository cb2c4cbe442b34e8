# docs/helm.md explains each of these.

image:
  repository: ""          # required: where you pushed what the Dockerfile builds
  tag: ""                 # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []         # names

terms: ""                 # the text of a contract: --set-file terms=contract.yaml. Read only for a new ledger
observe: false            # record and bill, and change nothing in the cluster
topology: []              # widest first, as in [{level: rack, label: example.com/rack}]
tolerate: []              # keys of taints that governed pods tolerate, beside nvidia.com/gpu
spare: 10                 # the percentage of each node's CPUs and memory that is left to other pods
fabrics: {}               # name: {url: https://director.example, loginSecret: NAME}
fabricCaSecret: ""        # a Secret whose ca.crt signed the Directors' certificates

server:
  replicas: 1             # only the leader is ready, so with more, `helm --wait` times out
  extraArgs: []           # for `tenure serve`
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []

service:
  type: ClusterIP
  port: 8642
  annotations: {}

webhook:
  timeoutSeconds: 10
  url: ""                 # only for a server outside the cluster

database:
  secret: ""              # a Secret whose key `url` is postgresql://USER:PASSWORD@HOST/NAME
  trial:                  # or one PostgreSQL pod, with no backup
    enabled: false
    image: postgres:15
    storage: 10Gi
    storageClassName: ""

signingKey:
  secret: ""              # a Secret with signing-key.pem. Default: generated, and kept for good

tls:                      # one certificate, for the API and the webhook
  source: generated       # or cert-manager, or secret
  secret: ""              # with `secret`: it has tls.crt, tls.key and ca.crt
  caBundle: ""            # with `secret`: the text of its ca.crt. Default: read from the cluster
  issuerRef: {}           # with `cert-manager`. Default: an authority of the chart's own
  dnsNames: []            # beside the Services' names and localhost
  ipAddresses: []         # beside 127.0.0.1

agent:
  enabled: false          # a privileged DaemonSet. With fabrics it runs in any case
  rescan: false
  restart: []             # NVIDIA programs to restart when a card moves: docs/agent.md#nvidias-own-pods
  priorityClassName: system-node-critical
  nodeSelector: {}
  tolerations: [{operator: Exists}]
  driverRoot: /           # /run/nvidia/driver where the GPU Operator installs the driver
  kubeletRoot: /var/lib/kubelet
  resources:
    requests: {cpu: 20m, memory: 96Mi}

monitoring:
  serviceMonitor: false   # these two need the Prometheus operator
  alerts: false
  tokenSecret: ""         # a Secret whose key `token` is an auditor's token
  labels: {}              # what your Prometheus selects by
  dashboard: false        # a ConfigMap for Grafana's sidecar

uninstall:
  ungate: true            # run `tenure ungate`, so that no pod stays gated
