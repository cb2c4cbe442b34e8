# A working day on six hosts. Two teams hold reservations and a third lives on what they leave idle.
# Prices and jobs are made up. Try it: tenure rehearse examples/shared-pool.yaml --policy all
start: 2026-03-02T08:00:00Z

pool:
  hosts:
    - {name: "a[1-3]", gpus: 8, model: H100, topology: {rack: a}, network: infiniband}
    - {name: "b[1-3]", gpus: 8, model: H100, topology: {rack: b}, network: infiniband}

contract:
  currency: USD
  classes:
    reserved:
      start: {within: 5m, late_credit: 6.00}
      topology: {within: rack, network: infiniband}
      preemption: never
      billing: {price: 2.40}
      sharing: {overflow: burst, lend_credit: 0.40}
    burst:
      start: best-effort
      topology: any
      preemption: {notice: 2m}
      billing: {price: 1.30, restart: credited}
      sharing: {borrow: true}
  tenants:
    vision:
      reservations: [{class: reserved, blocks: 3, gpus: 8, until: 12h}]
    speech:
      reservations: [{class: reserved, blocks: 2, gpus: 8, until: 12h}]
    interns: {classes: [burst]}

jobs:
  # Morning: small jobs from both teams. A scheduler that only counts GPUs mixes them on the same hosts.
  - {name: probe, tenant: vision, class: reserved, at: 0m, gpus: 4, runtime: 50m}
  - {name: asr-tune, tenant: speech, class: reserved, at: 5m, gpus: 4, runtime: 6h}
  - {name: labeller, tenant: speech, class: reserved, at: 10m, gpus: 2, runtime: 7h, kind: service}

  # The interns borrow all that is idle. Their sweeps save when they are warned; their render does not.
  - {name: render, tenant: interns, class: burst, at: 12m, gpus: 8, runtime: 150m}
  - &sweep {name: sweep-1, tenant: interns, class: burst, at: 15m, gpus: 8, runtime: 3h, startup: 2m,
            checkpoint: {every: 45m, takes: 1m, restore: 2m, on_notice: true}}
  - {<<: *sweep, name: sweep-2}
  - {<<: *sweep, name: sweep-3}
  - {name: tts-eval, tenant: speech, class: reserved, at: 70m, gpus: 8, runtime: 4h}

  # Vision comes back for its whole rack.
  - {name: pretrain, tenant: vision, class: reserved, at: 2h, workers: 3, gpus: 8, runtime: 3h, startup: 4m,
     checkpoint: {every: 1h, takes: 2m, restore: 3m}}

  # Speech wants more than it reserved, and overflows until its own blocks have room.
  - {name: distil, tenant: speech, class: reserved, at: 4h, gpus: 8, runtime: 4h,
     checkpoint: {takes: 1m, restore: 2m, on_notice: true}}
  - {name: ablation, tenant: vision, class: reserved, at: 7h, workers: 2, gpus: 8, runtime: 2h, result: rejected}
