# One pooled GPU, two tenants. A nightly job holds it when a hospital needs urgent inference on patient data.
# The idle host is a quarter of the price, and is never used: it is not sealed.
# Prices and timings are made up. Try it: make demo-fabric
pool:
  hosts:
    - {name: batch, gpus: 0, cost: 1.20, labels: {scratch: nvme}}
    - {name: sealed, gpus: 0, cost: 2.40, labels: {enclave: sealed}}
    - {name: bargain, gpus: 1, model: L40S, cost: 0.60}
  fabrics:
    - name: rack-1
      slots: {batch: 4, sealed: 4}
      gpus: [{name: gpu-a, model: L40S, attached: batch}]
      timing: {detach: 40s, attach: 40s, ready: 90s}
      configurations: [{hosts: [batch, sealed], model: L40S, evidence: qualified}]
  prerequisites: [{name: attestation, hosts: [sealed]}]

contract:
  classes:
    overnight:
      start: best-effort
      topology: any
      preemption: {notice: 3m}
      billing: {price: 1.50, restart: credited}
    urgent:
      priority: 10
      start: {within: 8m}
      topology: {within: host}
      preemption: never
      billing: {price: 5.00}
      disposition: stop
      acceptance: {approver: duty-radiologist}
  data:
    patient: {require: {enclave: sealed}}
  tenants:
    research: {classes: [overnight]}
    hospital: {classes: [urgent]}

jobs:
  - {name: embeddings, tenant: research, class: overnight, at: 0m, gpus: 1, runtime: 2h, require: {scratch: nvme},
     checkpoint: {every: 30m, takes: 45s, restore: 1m, on_notice: true}}
  - {name: triage, tenant: hospital, class: urgent, at: 50m, gpus: 1, runtime: 25m, startup: 1m, data: patient}
