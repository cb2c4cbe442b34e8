# What IBM's public documentation says about GPUs. Each page was read in its source form, from the
# ibm-cloud-docs repositories on GitHub; `updated` is the date that the page itself gives.
version: 1
name: IBM Cloud
team: IBM's team
about: >-
  It covers virtual servers in IBM Cloud VPC and the two managed cluster services, Red Hat OpenShift on
  IBM Cloud (ROKS) and IBM Cloud Kubernetes Service (IKS). Cluster facts come from the ROKS pages unless IKS
  is named. Other IBM services that use GPUs are not covered.

pages:
  profiles: {title: "VPC: x86-64 instance profiles", updated: 2026-08-14, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-profiles"}
  gen3: {title: "VPC: Accelerated (GPU) instance profiles, Gen 3", updated: 2026-07-01, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-accelerated-profile-family"}
  gen4: {title: "VPC: Accelerated (GPU) instance profiles, Gen 4", updated: 2026-05-08, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-accelerated-profile-family-gen4"}
  metal: {title: "VPC: x86-64 bare metal server profiles", updated: 2026-08-14, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-bare-metal-servers-profile"}
  gpus: {title: "VPC: Managing GPUs and accelerators", updated: 2026-07-31, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-managing-gpus"}
  instances: {title: "VPC: Managing virtual server instances", updated: 2026-08-20, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-managing-virtual-server-instances"}
  quotas: {title: "VPC: Quotas and service limits", updated: 2026-07-05, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-quotas"}
  quota-metrics: {title: "VPC: Resource quota metrics", updated: 2025-04-30, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-vpc-quota-metrics"}
  reservations: {title: "VPC: About Reservations", updated: 2026-02-26, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-about-reserved-virtual-servers-vpc"}
  spot: {title: "VPC: Spot instances", updated: 2026-06-26, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-spot-instances-virtual-servers"}
  hopper: {title: "VPC: NVIDIA Hopper 1 cluster network profile", updated: 2026-06-26, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-cluster-network-hopper-1-profile"}
  billing: {title: "VPC: Suspend billing", updated: 2026-03-18, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-suspend-billing"}
  events: {title: "VPC: Activity tracking events", updated: 2026-08-14, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-at_events"}
  placement: {title: "VPC: About placement groups", updated: 2026-06-01, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-about-placement-groups-for-vpc"}
  recovery: {title: "VPC: Host failure recovery policies", updated: 2026-08-14, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-host-failure-recovery-policies"}
  maintenance: {title: "VPC: Understanding cloud maintenance operations", updated: 2026-05-08, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-about-cloud-maintenance"}
  vpc-releases: {title: "VPC: Release notes", updated: 2026-08-21, url: "https://cloud.ibm.com/docs/vpc?topic=vpc-release-notes"}
  overview: {title: "ROKS: Understanding the service", updated: 2026-08-12, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-overview"}
  duties: {title: "ROKS: Your responsibilities", updated: 2025-12-19, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-responsibilities_iks"}
  flavors: {title: "ROKS: VPC worker node flavors", updated: 2026-08-12, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-vpc-flavors"}
  classic: {title: "ROKS: Classic worker node flavors", updated: 2026-08-12, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-classic-flavors"}
  releases: {title: "ROKS: Release notes", updated: 2026-08-20, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-openshift-relnotes"}
  apps: {title: "ROKS: Deploying apps", updated: 2026-08-06, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-deploy_app"}
  projects: {title: "ROKS: Developing apps", updated: 2026-08-11, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-app"}
  scaling: {title: "ROKS: Preparing your cluster for autoscaling", updated: 2026-08-06, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-cluster-scaling-classic-vpc"}
  scaling-setup: {title: "ROKS: Setting up autoscaling for your worker pools", updated: 2026-08-06, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-cluster-scaling-install-addon-enable"}
  priority: {title: "ROKS: Setting pod priority", updated: 2026-07-10, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-pod_priority"}
  ai: {title: "ROKS: Installing the Red Hat OpenShift AI add-on", updated: 2026-08-19, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-ai-addon-install"}
  costs: {title: "ROKS: Managing costs for your clusters", updated: 2026-08-03, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-costs"}
  classic-reservations: {title: "ROKS: Reservations for classic worker nodes", updated: 2026-08-11, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-reservations"}
  worker-quota: {title: "ROKS: VPC worker nodes fail to provision due to quota limits", updated: 2026-08-06, url: "https://cloud.ibm.com/docs/openshift?topic=openshift-ts-worker-vpc-quota"}
  drivers: {title: "IKS: Migrating to self-managed NVIDIA GPU drivers for Kubernetes 1.36", updated: 2026-05-20, url: "https://cloud.ibm.com/docs/containers?topic=containers-gpu-migrate-136"}
  monitoring: {title: "Monitoring: Monitoring NVIDIA GPUs", updated: 2026-04-22, url: "https://cloud.ibm.com/docs/monitoring?topic=monitoring-nvidia-gpu-monitoring"}

# The standard questions, put more exactly where the pages already give half of the answer.
ask:
  provisioning.inventory: Which accounts, regions and clusters does this survey cover, and how many GPUs of each model do they hold?
  provisioning.lead-time: How long do allowlisting and a quota increase take in practice, and how long until the servers can be had?
  architecture.below: How does a GPU reach a virtual server (passthrough or otherwise), and can two customers' GPU servers share a host?
  dashboards.audience: Who sees the GPU dashboard, and can a customer see free GPU capacity in a zone before ordering?
  usage.held: Where does an account see how many GPUs it holds, now and in the past, and which team holds them?
  allocation.hosts: How is the physical host chosen, and can a group of GPU servers be placed close together, all or none?
  allocation.failure: Are GPU servers live-migrated for maintenance, and what happens when one GPU fails but its host does not?
  quotas.fairness: When a zone is short of GPUs, is there a rule that decides which account gets them?
  quotas.exceptions: Who decides on a request for more GPU quota or for allowlisting, and on what grounds?
  preemption.terms: How are spot servers chosen for preemption, how often does it happen, and is anything refunded?
  partitioning.mig: Is MIG supported on the A100, H100, H200 and B300 profiles, and do customers use it?
  partitioning.sharing: Are time-slicing or MPS supported when a customer turns them on in the GPU Operator?

facts:
  - id: provisioning.supply.ibm-profiles
    pages: [profiles, gen3, gen4, vpc-releases, flavors, releases]
    text: >-
      GPUs come with a server, in fixed shapes. A shape is called a profile for a virtual server and a flavor
      for a cluster worker. The accelerators are NVIDIA's unless another maker is named.
    feature: Fixed server shapes with 1 to 8 GPUs, from L4 to B300, and AMD and Intel accelerators
    parts: {hardware: ["VPC virtual servers with 1 to 8 GPUs"]}
    table:
      columns: [Accelerator, Memory, Per server, VPC profiles, Worker flavors]
      rows:
        - [V100, 16GB, 1 or 2, "`gx2-8x64x1v100`, `gx2-16x128x1v100`, `gx2-16x128x2v100`, `gx2-32x256x2v100`", none listed]
        - [L4, 24GB, "1, 2 or 4", "`gx3-16x80x1l4`, `gx3-32x160x2l4`, `gx3-64x320x4l4`", "`gx3.16x80.l4`, `gx3.32x160.2l4`, `gx3.64x320.4l4`"]
        - [L40S, 48GB, 1 or 2, "`gx3-24x120x1l40s`, `gx3-48x240x-2l40s` (so printed)", "`gx3.24x120.l40s`, `gx3.48x240.2l40s`"]
        - [A100 PCIe, 80GB, 1 or 2, "`gx3d-24x120x1a100p`, `gx3d-48x240x2a100p`", "`gx3d.24x120.a100p`, `gx3d.48x240.2a100p`"]
        - [H100, 80GB, "8", "`gx3d-160x1792x8h100`", "`gx3d.160x1792.8h100`"]
        - [H200, 141GB, "8", "`gx3d-160x1792x8h200`", "`gx3d.160x1792.8h200`"]
        - [B300, 288GB, "8", "`gx4d-232x3840x8b300`", "`gx4d.232x3840.8b300`"]
        - [Intel Gaudi 3, 128GB, "8", "`gx3d-160x1792x8gaudi3`", "`gx3d.160x1792.8gaudi3`"]
        - [AMD MI300X, not given, "8", "`gx3d-208x1792x8mi300x` (in the release notes, not on the profile pages)", "`gx3d.208x1792.8mi300x`"]
  - id: provisioning.supply.ibm-bare-metal
    pages: [metal, classic]
    text: >-
      Bare metal is offered in VPC with 8 AMD MI300X, by special approval in Washington DC, and as classic
      cluster workers with 2 P100 or 2 V100.
    parts: {hardware: ["Bare metal: MI300X, P100, V100"]}
  - id: provisioning.supply.ibm-worker-pools
    pages: [overview, scaling]
    text: In a cluster, workers belong to pools. A pool has one flavor and a size per zone.
  - id: provisioning.scaling.ibm-autoscaler
    pages: [scaling, scaling-setup]
    value: "yes"
    text: >-
      The cluster autoscaler add-on (1.2.4 or later, NVIDIA flavors only) adds workers when a pod is pending
      for want of GPUs. A worker may be removed once less than half of its GPUs are requested, by default. It
      goes by requests, not by how busy the GPUs are.
    feature: Worker pools that scale on pending GPU requests
    parts: {placement: ["Clusters: autoscaler add-on"]}
  - id: provisioning.drivers.ibm-customer
    pages: [gpus, apps]
    text: >-
      On a virtual server the customer installs the driver. On ROKS the customer installs Node Feature
      Discovery and the NVIDIA GPU Operator.
    parts: {software: ["Servers: customer's driver", "Clusters, ROKS: NVIDIA GPU Operator"]}
  - id: provisioning.drivers.ibm-iks
    pages: [drivers]
    text: >-
      On IKS, IBM installs and manages the drivers up to Kubernetes 1.35. From 1.36 the customer installs the
      driver, the container toolkit and the device plugin.
    feature: Drivers installed by the customer, except on IKS up to Kubernetes 1.35
    parts: {software: ["Clusters, IKS: IBM's drivers up to 1.35"]}
  - id: provisioning.lead-time.ibm-allowlist
    pages: [gen3, gen4, releases, apps]
    partial: true
    text: >-
      The A100, H100, H200, B300 and Gaudi 3 profiles are marked "select availability". H100, H200, MI300X and
      Gaudi 3 workers were introduced for allowlisted accounts only. Setting up a bare metal worker can take
      more than one business day.

  - id: architecture.platform.ibm-paths
    pages: [profiles, duties]
    text: >-
      There are two ways in. A customer orders servers in VPC and runs any software on them, or orders a
      managed cluster. For a cluster, IBM runs the control plane in its own account and provisions the
      workers in the customer's.
  - id: architecture.scheduler.ibm-kubernetes
    pages: [overview, priority]
    text: Inside a cluster, the ordinary Kubernetes scheduler places pods on workers.
    parts: {placement: ["Clusters: Kubernetes scheduler"]}
  - id: architecture.scheduler.ibm-kueue
    pages: [ai]
    text: The optional OpenShift AI add-on enables Kueue, a job queue, by default.
    feature: Job queueing with Kueue, through the OpenShift AI add-on
    parts: {admission: ["Clusters: Kueue, with OpenShift AI"]}
  - id: architecture.network.ibm-nvlink
    pages: [gen3, gen4]
    text: >-
      Within a server, NVLink joins H100s and H200s at 900 GB/s and B300s at 1.8 TB/s. The L4, L40S and A100
      profiles have no NVLink.
  - id: architecture.network.ibm-cluster-network
    pages: [hopper, gen3, quotas]
    text: >-
      Between servers, the `hopper-1` cluster network gives each server 8 x 400 Gbps of RDMA (RoCEv2), as 8,
      16 or 32 interfaces. It is offered in zones `eu-de-2`, `us-east-3` and `in-che-1` (H200 only). An account
      may have 5 cluster networks in a region.
    feature: A dedicated 3.2 Tbps RDMA network between Hopper servers, in three zones
    parts: {hardware: ["Cluster network: RDMA, 8 x 400 Gbps"]}
  - id: architecture.below.ibm-virtual-machines
    pages: [gen3]
    partial: true
    text: >-
      The Gen 3 GPU profiles are virtual machines, and none can be put on a dedicated host. The cluster network
      reaches the guest through SR-IOV.

  - id: abstractions.request.ibm-server
    pages: [gpus]
    text: In VPC the unit is a whole server. The customer picks a GPU profile when creating it.
    parts: {request: ["Servers: a GPU profile"]}
  - id: abstractions.request.ibm-pod
    pages: [apps]
    text: In a cluster, a pod asks for a whole number of GPUs as the resource limit `nvidia.com/gpu`.
    feature: GPUs requested as whole servers in VPC, or as whole GPUs by a pod
    parts: {request: ["Clusters: a worker pool of one flavor", "Clusters: a pod with whole GPUs"]}
  - id: abstractions.workloads.ibm-any
    pages: [gpus, apps, ai]
    text: >-
      A server runs a stock or custom image. A cluster runs ordinary Kubernetes workloads; IBM's GPU example is
      a Job. Red Hat OpenShift AI is available as an add-on.
  - id: abstractions.catalogue.ibm-terms
    pages: [instances, reservations, spot, billing]
    text: A virtual server is bought on one of three terms.
    feature: On-demand, reserved (1 or 3 years) and spot servers
    parts: {admission: ["Servers: on demand, reserved or spot"]}
    table:
      columns: [Terms, Capacity, Commitment]
      rows:
        - [On demand, "Not guaranteed, even to restart a stopped server", None]
        - [Reserved, "Dedicated for the term, for one profile in one zone", 1 or 3 years]
        - [Spot, "Not guaranteed, and can be taken back at any time", None]
  - id: abstractions.catalogue.ibm-reservations
    pages: [reservations, classic-reservations]
    text: >-
      Of the GPU families, `gx2` and `gx3d` are listed as reservable; `gx3` (L4, L40S) and `gx4d` (B300) are
      not. A reservation gives no discount on IKS or ROKS. Reservations of classic workers are deprecated,
      with no new contracts after 15 October 2026.

  - id: usage.held.ibm-quota-metrics
    pages: [quota-metrics, events]
    partial: true
    text: >-
      An account's use of its VPC quotas is shown on a quota dashboard and as the metrics
      `ibm_is_resource_quota_consumption` and `ibm_is_resource_quota_limit`; the page lists vCPUs and memory
      among them, but not GPUs. Actions on servers are recorded as activity events.
    parts: {monitoring: [Quota dashboard, Activity events]}
  - id: usage.busy.ibm-dcgm
    pages: [monitoring]
    text: >-
      The IBM Cloud Monitoring agent collects GPU metrics from NVIDIA's DCGM exporter. In a cluster it does so
      by itself once the GPU Operator is installed; on a virtual server the customer configures it.
    parts: {monitoring: [DCGM exporter and monitoring agent]}
  - id: usage.chargeback.ibm-billing
    pages: [billing, costs]
    text: >-
      Billing follows the time for which a server is held. A virtual server is metered by the second with no
      minimum, and its GPU charge stops while it is stopped. A virtual cluster worker is metered by the minute
      at an hourly rate.
    feature: Billing by time held, with no GPU charge while a virtual server is stopped

  - id: dashboards.tools.ibm-monitoring
    pages: [monitoring]
    text: >-
      IBM Cloud Monitoring has a ready-made dashboard, "Nvidia GPU Monitoring", which can be scoped by cluster,
      namespace, workload and GPU. It covers IKS, ROKS and virtual servers.
    feature: A ready-made GPU dashboard, with alerts for memory, heat and idleness
    parts: {monitoring: ["IBM Cloud Monitoring: dashboard and alerts"]}
  - id: dashboards.alerts.ibm-alerts
    pages: [monitoring]
    text: Three alerts are ready to be enabled, for GPU memory exhaustion, high temperature and low utilisation.

  - id: allocation.placement.ibm-server
    pages: [instances, reservations]
    text: >-
      A server keeps its GPUs until it is stopped or deleted. Stopping removes it from its host. It may start
      again on another, and GPU capacity may then be limited or not available. A server attached to a
      reservation by hand keeps its reserved capacity while stopped; one attached automatically gives it up.
    parts: {placement: ["Servers: IBM picks a host in the zone"]}
  - id: allocation.placement.ibm-pod
    pages: [apps, scaling]
    text: >-
      In a cluster, a pod goes to a worker that has enough free GPUs. If there is none it stays pending, and
      the autoscaler, where enabled, orders another worker.
  - id: allocation.placement.ibm-wipe
    pages: [events]
    text: The activity event `is.instance.gpu.wipe` records that a server's GPU memory was wiped.
  - id: allocation.hosts.ibm-placement-groups
    pages: [placement]
    partial: true
    text: Placement groups have two strategies, and both spread servers apart, across hosts or across power sources.
  - id: allocation.failure.ibm-recovery
    pages: [recovery, maintenance]
    partial: true
    text: >-
      By default a virtual server whose host fails is restarted on a healthy one. Maintenance that needs a
      restart is typically announced 30 days ahead. Neither page mentions GPUs.

  - id: quotas.limits.ibm-account
    pages: [quotas, worker-quota]
    text: >-
      By default an account may hold 16 GPUs, 200 vCPUs and 5,600 GB of memory in a region. Reservations and
      virtual cluster workers count against these. It follows that one 8-GPU H100 server (160 vCPUs) fits the
      default and two do not.
    feature: A GPU quota per account and region, 16 by default
    parts: {admission: ["Servers and workers: account quota per region"]}
  - id: quotas.limits.ibm-spot
    pages: [spot]
    text: Spot servers have a quota of their own, 100 by default.
  - id: quotas.limits.ibm-projects
    pages: [projects]
    text: Inside a cluster, the customer's administrator may set a Kubernetes `ResourceQuota` for each project.
  - id: quotas.priorities.ibm-pods
    pages: [priority]
    text: >-
      Inside a cluster, priority is the ordinary Kubernetes pod priority. Every pod has priority 0 until the
      customer defines classes. The three built-in classes, `system-node-critical`, `system-cluster-critical`
      and `ibm-app-cluster-critical`, protect the cluster's own components.
    feature: Pod priorities inside a cluster, set by the customer
  - id: quotas.fairness.ibm-not-found
    unanswered: true
    pages: [quotas, priority]
    text: The pages on quota and priority describe no fair sharing between accounts.
  - id: quotas.exceptions.ibm-support
    pages: [quotas, worker-quota]
    partial: true
    text: More quota is asked for in a support case.

  - id: preemption.conditions.ibm-spot
    pages: [spot]
    value: "yes"
    text: >-
      A spot server can be preempted at any time, according to demand, and has no minimum run time. GPU
      profiles can be spot. The server is then stopped (the default) or deleted, as its owner chose. Spot
      cannot be combined with a reservation, and the ROKS pages describe no spot workers.
    feature: Spot servers reclaimed at any time, with 30 seconds' best-effort notice
  - id: preemption.conditions.ibm-pods
    pages: [priority]
    value: "yes"
    text: Inside a cluster, a pending pod can evict pods of lower priority when no worker has room for it.
    feature: Lower-priority pods evicted for higher ones, inside a cluster
  - id: preemption.notice.ibm-spot
    pages: [spot]
    text: >-
      A spot server gets 30 seconds, on a best-effort basis. The notice is a shutdown command in the guest,
      which a script can act on, and a log entry.
  - id: preemption.notice.ibm-pods
    pages: [priority]
    text: Preemption of a pod takes account of its termination grace period and of disruption budgets.

  - id: partitioning.mig.ibm-not-found
    unanswered: true
    pages: [gpus, gen3, apps]
    text: >-
      MIG (cutting a card into isolated slices) is not mentioned in the VPC or ROKS documentation. It is
      undocumented, which is not to say unsupported.
    feature: "MIG and time-slicing: not documented either way"
  - id: partitioning.sharing.ibm-whole-gpus
    pages: [apps]
    partial: true
    text: The ROKS guide says that pods do not share GPUs and that GPUs cannot be overcommitted.
    feature: A GPU belongs to one pod at a time
  - id: partitioning.sharing.ibm-not-found
    unanswered: true
    pages: [gpus, apps]
    text: Time-slicing is not mentioned in the VPC or ROKS documentation.

conflicts:
  - question: architecture.network
    about: Whether H200 servers can join a cluster network
    sides:
      - {says: The `hopper-1` network supports both H100 and H200 profiles., pages: [hopper]}
      - {says: 'The profile table gives "N/A" for the H200''s cluster network.', pages: [gen3]}

tiers:
  - {name: on-demand, system: IBM Cloud VPC, note: capacity is documented as not guaranteed}
  - {name: reserved, system: IBM Cloud VPC, note: "documented as dedicated capacity for 1 or 3 years, with no time to start"}
  - {name: spot, system: IBM Cloud VPC, note: "30 seconds of notice is documented, as best effort only"}
