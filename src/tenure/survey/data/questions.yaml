# What every survey asks. An id is TOPIC.QUESTION; answers files refer to it, so it never changes.
- id: provisioning.inventory
  title: GPUs in the estate
  ask: How many physical GPUs are there, of which models, and where?
  expects: count
  layer: hardware
- id: provisioning.supply
  title: How machines are obtained
  ask: How does a GPU machine come to exist, and in what shapes?
  layer: hardware
  feature: true
- id: provisioning.scaling
  title: Autoscaling
  ask: Does GPU capacity grow and shrink by itself? On what signal?
  expects: yes-no
  feature: true
- id: provisioning.drivers
  title: Drivers
  ask: Who installs and upgrades GPU drivers, and with what?
  layer: software
- id: provisioning.lead-time
  title: Lead time and approval
  ask: How long is it from asking for more GPUs to having them, and who approves?

- id: architecture.platform
  title: Platform
  ask: What do GPU workloads run on, and who operates it?
  layer: software
- id: architecture.scheduler
  title: Schedulers and queues
  ask: Which schedulers and queueing systems decide what runs?
  layer: placement
  feature: true
- id: architecture.network
  title: Interconnect
  ask: How are GPUs connected, within a host and between hosts?
  layer: hardware
- id: architecture.below
  title: Below the operating system
  ask: Is it bare metal or a hypervisor, and how does a GPU reach the guest?
  layer: hardware

- id: abstractions.request
  title: What a user asks for
  ask: What does a user write or click to get a GPU, and in what unit?
  layer: request
  feature: true
- id: abstractions.workloads
  title: Kinds of workload
  ask: Which kinds of job, service or notebook are supported?
  layer: request
- id: abstractions.catalogue
  title: Terms on offer
  ask: On what terms are GPUs offered (on demand, reserved, interruptible), and what does each promise?
  feature: true

- id: usage.held
  title: GPUs held
  ask: How is it known who holds which GPUs, now and in the past?
  layer: monitoring
- id: usage.busy
  title: GPUs busy
  ask: How is it known whether a held GPU is doing work?
  layer: monitoring
- id: usage.chargeback
  title: Charging
  ask: Is use billed or shown back, to whom, and in what unit?
  feature: true

- id: dashboards.tools
  title: Dashboards and metrics
  ask: Which dashboards show GPUs, and what feeds them?
  layer: monitoring
  feature: true
- id: dashboards.alerts
  title: Alerts and health
  ask: What raises an alarm when a GPU is faulty, hot or idle?
  layer: monitoring
- id: dashboards.audience
  title: Who sees what
  ask: Who can see the dashboards, and can a user see free capacity or a place in the queue?

- id: allocation.placement
  title: From request to GPU
  ask: What happens between a request and a running job, and what if no GPU is free?
  layer: placement
- id: allocation.hosts
  title: Choice of physical host
  ask: How is the physical host chosen, and can hosts be asked for close together?
  layer: placement
- id: allocation.failure
  title: Failure and maintenance
  ask: What happens to a job when its GPU fails or its host needs maintenance?

- id: quotas.limits
  title: Quotas
  ask: What limits the GPUs that one team can hold, and can idle quota be borrowed?
  layer: admission
  feature: true
- id: quotas.priorities
  title: Priorities
  ask: Which priorities exist, and who may use each?
  layer: admission
  feature: true
- id: quotas.fairness
  title: Fairness
  ask: When demand exceeds supply, is there a rule that shares GPUs out among teams?
  expects: yes-no
  layer: admission
  feature: true
- id: quotas.exceptions
  title: Exceptions
  ask: Who grants more quota or a place at the front, and on what grounds?

- id: preemption.conditions
  title: When work is preempted
  ask: Can running work lose its GPUs to other work? Under what conditions?
  expects: yes-no
  feature: true
- id: preemption.notice
  title: Notice
  ask: What warning does preempted work get, and how is it delivered?
- id: preemption.terms
  title: After preemption
  ask: Who bears the lost work, is anything refunded, and how often does it happen?

- id: partitioning.mig
  title: MIG
  ask: Are cards cut into MIG slices? Which profiles, and who can change them?
  expects: yes-no
  layer: software
  feature: true
- id: partitioning.sharing
  title: Time-slicing, MPS and vGPU
  ask: Do workloads share a card in any other way, such as time-slicing, MPS, fractions or vGPU?
  expects: yes-no
  layer: software
  feature: true
- id: partitioning.plans
  title: Plans
  ask: Is any change to partitioning or sharing planned?
