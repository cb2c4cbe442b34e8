# Every key, with a value that is not its default.
start: 2026-03-01T00:00:00Z
end: 30d
pool:
  handover: 15s
  margin: 2s
  hosts:
    - name: h[08-10]
      gpus: 8
      model: H100
      topology: {zone: z1, rack: r1}
      network: infiniband
      labels: {country: "no", build: "010"}
      taints: ["dedicated=research:NoSchedule"]
      cost: 1.10
      cpus: 96
      memory: 2Ti
      mig: [[3g.40gb, 2g.20gb, 1g.10gb]]
    - {name: "f[1-2]", gpus: 0}
  maintenance:
    - {hosts: ["h[08-09]", f1], from: 6h, until: 8h}
    - {hosts: h10, until: 9d, recurs: {days: sun, hours: "02:00-04:00", zone: UTC}}
  fabrics:
    - name: fab
      driver: other
      slots: {"f[1-2]": 2}
      gpus: [{name: g0, model: L40S, attached: f1, uuid: GPU-0, device: gpu0}, {name: g1, model: L40S}]
      timing: {detach: 1s, attach: 2s, ready: 3s}
      machines: {f1: machine-1}
      configurations:
        - {hosts: [f1], model: L40S, evidence: listed, tested: 0h, emulated: true, shows_staged: false}
        - {hosts: [f1, f2], model: L40S, evidence: qualified, until: 20d, versions: {kernel: "6.10"}}
  prerequisites: [{name: sealed, hosts: [f2], fabric: fab, data: secret, probe: [check, --all], every: 1m, valid_for: 2m}]
contract:
  currency: EUR
  half_life: 12h
  classes:
    gold:
      start: {within: 5m, late_credit: 6.00}
      topology: {within: rack, network: infiniband}
      preemption: never
      billing: {price: 2.10, restart: credited, basis: accepted}
      sharing: {lend: false, overflow: spot, lend_credit: 0.25}
      priority: 10
      lease: 2m
      disposition: notice
      acceptance: {check: [python, check.py, --strict]}
    spot:
      start: best-effort
      topology: any
      preemption: {notice: 0s, min_run: 10m, checkpoint: operator}
      billing: {price: 0}
      sharing: {borrow: true}
      acceptance: {approver: lead}
  data:
    secret: {require: {country: "no"}, networks: [infiniband], fabrics: [], isolated: true}
  tenants:
    a:
      classes: [gold, spot]
      max_gpus: 0
      max_borrowed: 8
      max_lent: 4
      weight: 3
      reservations:
        - {class: gold, blocks: 2, gpus: 4, model: H100, data: secret, require: {build: "010"}, from: 1h, until: 4h}
        - {name: slices, class: gold, gpus: 1, slice: 1g.10gb}
        - {class: gold, gpus: 1, until: 3d, recurs: {days: weekdays, hours: "09:00-17:00", zone: Europe/Berlin}}
    b: {}
jobs:
  - name: "=train, \"big\""
    tenant: a
    class: gold
    at: 1500ms
    workers: 2
    gpus: 4
    runtime: 2h
    kind: service
    model: H100
    data: secret
    require: {example.com/Tier: "-x"}
    cpus: 500m
    memory: 64GB
    priority: -1
    limit: 3h
    startup: 1m
    checkpoint: {every: 30m, takes: 1m, restore: 3m, on_notice: true}
    result: rejected
  - {name: small, tenant: b, class: spot, gpus: [2, 1], slice: 1g.10gb, runtime: 0s}
faults:
  - {kind: host_down, host: h08, at: 90m, for: 10m}
  - {kind: gpu_down, host: h09, gpus: 2}
  - {kind: slow_exit, job: small, by: 5m}
  - {kind: slow_exit, job: small, by: forever}
  - {kind: reply_lost, effect: attach, applied: false}
  - {kind: reply_lost, effect: detach, applied: 10m}
  - {kind: reply_false, effect: attach, host_sees: another}
  - {kind: call_refused, effect: attach}
  - {kind: foreign_edit, fabric: fab}
  - {kind: gpu_moved, gpu: g0, to: f2}
  - {kind: gpu_moved, gpu: g0}
  - {kind: version_changed, fabric: fab, component: kernel, version: "6.20"}
  - {kind: prerequisite_lost, name: sealed}
  - {kind: observer_blind, fabric: fab}
  - {kind: host_not_ready, host: f2}
  - {kind: allocator_crash, at: 31m, for: 1m}
  - {kind: ledger_down}
actions:
  - {kind: resolve, at: 2h, gpu: g0, by: first, approver: second, fence: "Director restarted: log 12"}
  - {kind: clear_host, at: 3h, host: f2, by: first}
  - {kind: cancel, at: 4h, job: small}
