# The pool, tenants and jobs that the manual's examples speak of.
pool:
  margin: 2s
  hosts: [{name: "h[1-6]", gpus: 8, model: H100}]
contract:
  classes:
    reserved:
      start: {within: 5m}
      topology: any
      preemption: never
      billing: {price: 2.00}
    burst:
      start: best-effort
      topology: any
      preemption: {notice: 2m}
      billing: {price: 1.20}
      sharing: {borrow: true}
      acceptance: {approver: acceptor}
  tenants:
    research: {reservations: [{class: reserved, gpus: 8}]}
    vision: {reservations: [{class: reserved, gpus: 8}]}
jobs:
  - {name: train, tenant: research, class: reserved, at: 0s, gpus: 8, runtime: 1h}
  - {name: serve, tenant: vision, class: reserved, at: 0s, gpus: 8, runtime: 1h}
