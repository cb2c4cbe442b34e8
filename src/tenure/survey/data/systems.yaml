# The systems that a survey knows. Each key is the last part of a finding's id, so it never changes.
# A system is seen by an API group, by a pattern in an image's name, or by pods' schedulerName.
# `partial`: finding it does not answer the question. `value`: finding it answers so.

kueue:
  name: Kueue
  does: queues jobs against quota
  question: architecture.scheduler
  layer: admission
  groups: [kueue.x-k8s.io]
  image: 'kueue'

volcano:
  name: Volcano
  does: schedules gangs from queues
  question: architecture.scheduler
  layer: placement
  groups: [scheduling.volcano.sh]
  image: 'vc-scheduler'
  scheduler: volcano

kai:
  name: KAI Scheduler
  does: schedules gangs from a tree of queues
  question: architecture.scheduler
  layer: placement
  groups: [kai.scheduler]
  image: 'kai-scheduler'
  scheduler: kai-scheduler

runai:
  name: Run:ai
  does: schedules by project
  question: architecture.scheduler
  layer: placement
  groups: [run.ai]
  image: 'runai-scheduler|run-ai-(prod|lab)'
  scheduler: runai-scheduler

kai-or-runai:
  name: KAI Scheduler or Run:ai
  does: both use this API
  question: architecture.scheduler
  layer: placement
  groups: [scheduling.run.ai]

mlbatch:
  name: MLBatch
  does: gives each team a namespace and a Kueue queue
  question: architecture.scheduler
  layer: admission

coscheduler:
  name: Coscheduler
  does: starts a job's pods together
  question: architecture.scheduler
  layer: placement
  groups: [scheduling.x-k8s.io]
  image: 'scheduler-plugins'
  scheduler: scheduler-plugins-scheduler

yunikorn:
  name: YuniKorn
  does: schedules from queues
  question: architecture.scheduler
  layer: placement
  image: 'yunikorn'
  scheduler: yunikorn

gpu-operator:
  name: NVIDIA GPU Operator
  does: manages GPU software on nodes
  question: provisioning.drivers
  layer: software
  image: '(nvidia/|^)gpu-operator'

device-plugin:
  name: A GPU device plugin
  does: offers GPUs to Kubernetes
  question: provisioning.drivers
  layer: software
  image: 'k8s-device-plugin|nvidia-(gpu-)?device-plugin'
  partial: true

dra:
  name: A DRA driver for GPUs
  does: offers each GPU as a device
  question: provisioning.drivers
  layer: software
  image: 'dra-driver-gpu'
  partial: true

hami:
  name: HAMi
  does: shares cards by memory and cores
  question: partitioning.sharing
  layer: software
  image: 'projecthami/'
  scheduler: hami-scheduler
  value: 'yes'

cluster-autoscaler:
  name: The cluster autoscaler
  does: adds nodes for pending pods
  question: provisioning.scaling
  layer: placement
  image: 'cluster-autoscaler|ibmcloud-autoscaler'

karpenter:
  name: Karpenter
  does: adds nodes for pending pods
  question: provisioning.scaling
  layer: placement
  groups: [karpenter.sh]
  image: 'karpenter'

network-operator:
  name: NVIDIA Network Operator
  does: sets up RDMA
  question: architecture.network
  layer: software
  groups: [mellanox.com]
  partial: true

dcgm:
  name: The DCGM exporter
  does: publishes GPU metrics
  question: dashboards.tools
  layer: monitoring
  image: 'dcgm-exporter'
  partial: true

prometheus:
  name: Prometheus
  does: stores metrics
  question: dashboards.tools
  layer: monitoring
  groups: [monitoring.coreos.com]
  image: '/prometheus$'
  partial: true

grafana:
  name: Grafana
  does: shows dashboards
  question: dashboards.tools
  layer: monitoring
  groups: [grafana.integreatly.org]
  image: '(^|/)grafana$'
  partial: true

sysdig:
  name: The Sysdig agent
  does: feeds IBM Cloud Monitoring or Sysdig
  question: dashboards.tools
  layer: monitoring
  image: 'sysdig/agent'
  partial: true

datadog:
  name: The Datadog agent
  does: feeds Datadog
  question: dashboards.tools
  layer: monitoring
  image: 'datadog(hq)?/agent'
  partial: true

autopilot:
  name: Autopilot
  does: checks GPUs' health
  question: dashboards.alerts
  layer: monitoring
  image: 'autopilot/autopilot'

opencost:
  name: OpenCost or Kubecost
  does: allocates costs
  question: usage.chargeback
  layer: monitoring
  image: 'opencost|kubecost'
  partial: true

appwrapper:
  name: AppWrapper
  does: wraps a job and retries it
  question: abstractions.workloads
  layer: request
  groups: [workload.codeflare.dev]

kubeflow:
  name: Kubeflow
  does: runs training jobs or notebooks
  question: abstractions.workloads
  layer: request
  groups: [kubeflow.org, trainer.kubeflow.org]

ray:
  name: KubeRay
  does: runs Ray clusters
  question: abstractions.workloads
  layer: request
  groups: [ray.io]

jobset:
  name: JobSet
  does: runs groups of jobs
  question: abstractions.workloads
  layer: request
  groups: [jobset.x-k8s.io]

leaderworkerset:
  name: LeaderWorkerSet
  does: serves a model from several hosts
  question: abstractions.workloads
  layer: request
  groups: [leaderworkerset.x-k8s.io]

kserve:
  name: KServe
  does: serves models
  question: abstractions.workloads
  layer: request
  groups: [serving.kserve.io]
